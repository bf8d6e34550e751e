package bench

import (
	"os"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// cpu is processor time by the kind of process.
type cpu struct {
	Callers  float64 `json:"callers"`
	RMQ      float64 `json:"rmq"`
	Database float64 `json:"database"`
	Broker   float64 `json:"broker"`
}

// cpuSeconds reads Linux's /proc. It goes by the names of processes, so nothing else should be busy.
func cpuSeconds(b *testing.B) (used cpu) {
	const ticksPerSecond = 100
	processes, err := procfs.AllProcs()
	require.NoError(b, err)
	for _, p := range processes {
		stat, err := p.Stat()
		if err != nil {
			continue // it has just ended
		}
		switch {
		case p.PID == os.Getpid():
			used.Callers += stat.CPUTime()
		case stat.Comm == "rmq" || stat.Comm == "rmq-service":
			used.RMQ += stat.CPUTime()
		case slices.Contains([]string{"postgres", "pgbouncer", "mariadbd", "mysqld", "vtgate", "vttablet"}, stat.Comm):
			used.Database += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		case stat.Comm == "beam.smp":
			used.Broker += stat.CPUTime()
		}
	}
	return used
}

// perMessage returns the microseconds used since before, for each of count messages.
func (c cpu) perMessage(before cpu, count int) cpu {
	scale := 1e6 / float64(count)
	return cpu{(c.Callers - before.Callers) * scale, (c.RMQ - before.RMQ) * scale, (c.Database - before.Database) * scale, (c.Broker - before.Broker) * scale}
}
