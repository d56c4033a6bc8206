title: Deep Ensembles
variant: rate 0.01
remark: This is at a learning rate of 0.01, since the paper's 0.1 diverges for us; most of the published effect is from one data set.
opening_claims: 1
datasets: {concrete: 20, energy: 20, kin8nm: 20, power: 20, protein: 5, wine: 20, yacht: 20} # The published splits.
tables: [deep_ensembles_table1]
