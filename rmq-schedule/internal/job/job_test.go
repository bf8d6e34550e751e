package job

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newJob() (*Job, *bytes.Buffer) {
	var log bytes.Buffer
	return NewSet(slog.New(slog.NewTextHandler(&log, nil)), nil).New("purge"), &log
}

func succeed(context.Context) (Progress, error) { return Progress{}, nil }

func TestPanicIsAFailureAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	job, log := newJob()
	job.Drain(t.Context(), nil, func(context.Context) (Progress, error) { panic("out of range") })
	require.ErrorIs(t, job.Err(), ErrPanic)
	assert.Contains(t, log.String(), "job_test.go")

	job.Drain(t.Context(), nil, succeed)
	assert.NoError(t, job.Err())
}

func TestLastingFailureIsCountedEachTimeAndLoggedOnce(t *testing.T) {
	t.Parallel()
	job, log := newJob()
	for range 5 {
		job.Drain(t.Context(), nil, func(context.Context) (Progress, error) { return Progress{More: true}, errors.New("down") })
	}
	job.Drain(t.Context(), nil, succeed)
	job.Drain(t.Context(), nil, succeed)
	assert.EqualValues(t, 5, testutil.ToFloat64(job.failures))
	assert.Equal(t, 1, strings.Count(log.String(), "still trying"))
	assert.Equal(t, 1, strings.Count(log.String(), "works again"))
}

func TestEndlessBacklogDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	job, _ := newJob()
	stop, passes := make(chan struct{}), 0
	job.Drain(t.Context(), stop, func(context.Context) (Progress, error) {
		if passes++; passes == 3 {
			close(stop)
		}
		return Progress{Count: 1, More: true}, nil
	})
	assert.Equal(t, 3, passes)
}
