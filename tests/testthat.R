library(testthat)
library(beamsieve)

test_check("beamsieve")
