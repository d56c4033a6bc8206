title: SANE
variant: best reading
remark: This is in the version of its formulas that validated best.
opening_claims: 2
# The seeds are fixed here, and nobody adds or drops one after seeing scores.
# The checkerboard is a toy, and our Tiny ImageNet has ten classes, so neither is in the pool.
datasets: {higgs: 10, blastchar: 10, cifar10: 5, cifar100: 5}
tables:
  - sane_table1
  - sane_table2
  - sane_table3
  - sane_table4
  - sane_table5
  - sane_table6
  - sane_figure1
  - sane_figure2
  - sane_figure3
  - sane_figure4
  - sane_figure5
  - sane_appendix_d
  - sane_reading_choice
  - sane_readings
