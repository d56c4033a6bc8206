title: SingleEns
remark: Most of the published effect is from Rotten.
opening_claims: 1
# The seeds are fixed here, and nobody adds or drops one after seeing scores. RCV1 needs a licence, and is left out.
datasets: {imdb: 5, rotten: 10, conll2003: 5, conll2000: 5}
tables:
  - singleens_table1
  - singleens_table2
  - singleens_table3
  - singleens_table4
  - singleens_table5
  - singleens_table6
  - singleens_table7
  - singleens_figure2
  - singleens_figure3
  - singleens_scale_choice
