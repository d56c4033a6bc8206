_target_: ensembles.methods.meal.Meal
name: meal
K: ${K} # teachers
adversarial: 1.0
student_length: 1.75 # 350 epochs after teachers of 200
