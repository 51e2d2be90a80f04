"""What every part of the environments shares, and all that learners see of them."""
