package app

import (
	"flag"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// DurationFlag is flag.Duration for durations as RMQ reads them, such as 7d.
func DurationFlag(name string, value time.Duration, usage string) *time.Duration {
	flag.TextVar((*rmq.Duration)(&value), name, rmq.Duration(value), usage)
	return &value
}
