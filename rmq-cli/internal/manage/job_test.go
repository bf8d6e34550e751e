package manage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestAJobThatWasOnlyRefusedIsAFailure(t *testing.T) {
	require.ErrorContains(t, outcome(&adminpb.Job{State: admin.JobDone, Skipped: 2, Error: "the queue is gone"}), "the queue is gone")
	require.NoError(t, outcome(&adminpb.Job{State: admin.JobDone, Changed: 1, Skipped: 1, Error: "it has moved on"}))
	require.NoError(t, outcome(&adminpb.Job{State: admin.JobDone}))
}
