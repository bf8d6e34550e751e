package manage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestAJobThatWasOnlyRefusedIsAFailure(t *testing.T) {
	require.ErrorContains(t, outcome(&adminpb.Job{State: spec.JobDone, Skipped: 2, Error: "the queue is gone"}), "the queue is gone")
	require.NoError(t, outcome(&adminpb.Job{State: spec.JobDone, Changed: 1, Skipped: 1, Error: "it has moved on"}))
	require.NoError(t, outcome(&adminpb.Job{State: spec.JobDone}))
}
