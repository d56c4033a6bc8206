# @package _global_
defaults:
  - override /backbone: tfm
  - override /loss: full_step

dataset:
  _target_: ensembles.data.own.text.OwnText
  name: text
  path: null # a CSV, TSV, Parquet, JSON lines or xlsx file, or a hub id
  config: null # a hub data set's configuration, where it has several
  target: null # the labels' column
  text: null # the texts' column, or [a,b] for pairs; by default the one with the most words
  task: auto # classification or regression; auto means regression if the target is continuous
  long_tail: null # true learns a numeric target on a logarithmic scale; by default its values decide
  valid_path: null # your own splits; without them, the seed draws these shares from `path`
  test_path: null
  test_share: 0.2
  valid_share: 0.125 # of the rest
  group: null # a column, such as a person's id, whose equal values stay in one split; by default repeated ids and copies do; or none
  time: null # a column by which training, validation and test rows follow each other; by default that of a series; or none
  folds: null # with n, seed s tests on fold s mod n, in place of test_share; so seeds 0 to n-1 test every row once
  classes: null # keep only these, in this order; `all` accepts labels that look like measurements
  blank_label: null # the class of examples without a label, which are otherwise left out
  missing: [] # further cells that stand for a missing label; with `none`, a code such as -999 is a real value
  merge_spellings: auto # labels that differ in case or spacing are one, but for codes such as AA and Aa; true or false
  vocabulary_size: 30000
  max_words: 400
  # Worked out from the file, unless they are set:
  separator: null # comma, semicolon, tab, bar or space
  encoding: null
  sheet: null
  header: null # false for a file without one, whose columns are then called 1, 2, 3 and so on
  multiline: null # false makes each line one row, whatever its quotes; true lets any quoted cell span lines
  date_order: null # dmy, mdy or ymd, for dates such as 01/02/03
