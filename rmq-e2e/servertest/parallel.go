package servertest

import (
	"flag"
	"strconv"
)

// AllowParallel raises the default of -parallel from the number of cores to n, for tests that
// mostly wait. Call it from TestMain; the command line still overrides it.
func AllowParallel(n int) {
	_ = flag.Set("test.parallel", strconv.Itoa(n)) // the testing package has defined it by now
}
