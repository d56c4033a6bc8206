"""The cells that a table's file describes, and the records that its runs leave."""
