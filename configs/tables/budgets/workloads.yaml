# For time estimates, which must not need the data: the full training split's examples, and their mean length in tokens.
# A copy of a large set with under `fewest_megabytes` is a subset, in whichever format.
blastchar: {examples: 4930}
checkerboard: {examples: 2500}
higgs: {examples: 9187500, fewest_megabytes: 2000}
cifar10: {examples: 47500, fewest_megabytes: 90}
cifar100: {examples: 47500, fewest_megabytes: 90}
tiny_imagenet: {examples: 95000, fewest_megabytes: 150}
imdb: {examples: 21246, length: 240}
rotten: {examples: 8636, length: 25}
rcv1: {examples: 14007, length: 230}
conll2003: {examples: 14041, length: 15}
conll2000: {examples: 8042, length: 24}
concrete: {examples: 927}
energy: {examples: 691}
kin8nm: {examples: 7373}
power: {examples: 8611}
protein: {examples: 41157}
wine: {examples: 1439}
yacht: {examples: 277}
