# @package _global_
defaults:
  - override /backbone: mlp
  - override /loss: full_step

dataset:
  _target_: ensembles.data.own.table.OwnTable
  name: csv
  path: null # a CSV, TSV, Parquet, JSON lines or xlsx file, or a hub id
  config: null # a hub data set's configuration, where it has several
  target: null # the column to predict
  task: auto # classification or regression; auto means regression if the target is continuous
  long_tail: null # true learns a numeric target on a logarithmic scale; by default its values decide
  valid_path: null # your own splits; without them, the seed draws these shares from `path`
  test_path: null # it may share no group or period with `path`, from which alone types and classes are inferred
  test_share: 0.2
  valid_share: 0.125 # of the rest
  group: null # a column, such as a person's id, whose equal values stay in one split; by default repeated ids and copies do; or none
  time: null # a column by which training, validation and test rows follow each other; by default that of a series; or none
  folds: null # with n, seed s tests on fold s mod n, in place of test_share; so seeds 0 to n-1 test every row once
  classes: null # keep only these, in this order; `all` accepts labels that look like measurements
  blank_label: null # the class of examples without a label, which are otherwise left out
  numbers: [] # columns whose type is not to be inferred; in a duration such as 19:32, the first part is the hours
  categories: []
  dates: [] # such as a spreadsheet's serial numbers
  drop: []
  missing: [] # further cells that stand for a missing number; with `none`, a code such as -999 is a real value
  merge_spellings: auto # spellings that differ in case or spacing are one, but for codes such as AA and Aa; true or false
  max_categories: 100 # values with an input of their own; a column with more is also encoded by frequency and mean target
  # Worked out from the file, unless they are set:
  separator: null # comma, semicolon, tab, bar or space
  encoding: null
  sheet: null
  header: null # false for a file without one, whose columns are then called 1, 2, 3 and so on
  multiline: null # false makes each line one row, whatever its quotes; true lets any quoted cell span lines
  decimal: null # point or comma
  date_order: null # dmy, mdy or ymd, for dates such as 01/02/03
  time_zone: null # such as UTC or Europe/Berlin, to which times with an offset are converted; `local` converts none
train:
  lr: 3e-3
