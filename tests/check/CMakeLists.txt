# The tests of `cushion check`.
