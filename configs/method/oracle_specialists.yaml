_target_: ensembles.methods.oracle_specialists.OracleSpecialists
name: oracle_specialists
K: ${K}
