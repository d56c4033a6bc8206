"""The papers' tables: from their files to the runs that they need, and from stored records to the results."""
