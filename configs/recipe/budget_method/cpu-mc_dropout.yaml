# @package _global_
K: 10
