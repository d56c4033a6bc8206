# @package _global_
method:
  student_length: 1.0
