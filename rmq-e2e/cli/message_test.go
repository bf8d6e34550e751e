package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestAMessageGoesThroughItsLifeByCommands(t *testing.T) {
	s := newShell(t)
	const body, escape = "\x00\xff\x1b[2J", "\x1b]0;title\a"
	s.run("queue declare q")
	s.stdin = body
	require.Equal(t, "m prepared\n", s.run("message send --queue q --id m --mode prepare --body-file - --header", "a=x;y=z"))
	s.fails(2, "--reason", "message confirm m")
	s.run("message confirm m --as-producer")
	require.Contains(t, s.run("message receive q --json"), `"a": "x;y=z"`)
	require.Equal(t, "m dead\n", s.run("message fail m --delivery 1 --permanent --reason", escape))
	require.Equal(t, body, s.run("message get m --body"))
	for _, line := range []string{"message get m", "message list", "message dead", "status"} {
		out := s.run(line)
		require.Contains(t, out, ";title")
		require.NotContains(t, out, "\x1b")
	}

	stdout, stderr := s.exits(3, "message resend missing m")
	require.Equal(t, "m ready\n", stdout)
	require.Contains(t, stderr, "message missing: NOT_FOUND")
	require.Equal(t, "m done\n", s.run("message ack m"))

	s.run("message send --queue q --id n --mode prepare --body x")
	s.run("message cancel n --reason rolled-back")
	require.Contains(t, s.run("audit --target n"), "rolled-back")

	s.stdin = strings.Repeat("x", spec.MaxBody+1)
	s.fails(2, "TOO_LARGE", "message send --queue q --body-file -")
	s.with("RMQ_TOKEN=wrong").fails(5, "UNAUTHENTICATED", "status")
	s.with("RMQ_TOKEN=").fails(2, "RMQ_TOKEN is empty", "status")
	s.fails(2, "--token is empty", "status --token", "")
	s.fails(2, "--id is empty", "message send --queue q --body x --id", "")
	s.fails(3, "never declared", "message list --queue qq")
	unset := s
	unset.env = s.env[:1]
	unset.fails(5, "set RMQ_TOKEN", "status")
	s.write("rmq-data/credentials.json", `{"token": "rotated-away"}`)
	unset.fails(5, "came from rmq-data/credentials.json", "status")
	s.f.Services[0].Stop()
	s.fails(6, "UNAVAILABLE", "status")
}

// kill sends count messages to a new queue, and fails each for good.
func (s shell) kill(queue string, count int) {
	s.t.Helper()
	s.f.SendMany(count, rmq.Message{Queue: s.f.Declare(rmq.Queue{Name: queue})})
	var ops []rmq.Op
	for i, d := range s.f.Pull(queue, count) {
		ops = append(ops, rmq.FailOp(d, rmq.Permanent(fmt.Errorf("account %d is closed", i))))
	}
	s.f.Batch(ops...)
}

func TestBulkWorkCountsAndAsksFirst(t *testing.T) {
	s := newShell(t)
	s.kill("a", 60)
	s.kill("b", 10)
	dead := func(queue string) int {
		return strings.Count(s.run("message export --state dead --queue "+queue), "\n")
	}
	group := decode[admin.DeadGroups](s, "message dead").Items[0]
	require.EqualValues(t, 60, group.Count)

	s.with("RMQ_YES=true").fails(2, "Messages to replay: 60. Add --yes", "message replay --queue a")
	s.with("RMQ_QUEUE=a").fails(2, "give either a filter", "message discard --yes")
	s.fails(2, "--queue is empty", "message discard --yes --state dead --queue", "")
	s.fails(2, "ids go with --reason alone", "message discard --dry-run", group.ExampleID)
	require.Equal(t, "Messages to discard: 70.\n", s.run("message discard --all --dry-run"))
	require.Equal(t, 60, dead("a"))

	require.EqualValues(t, 5, decode[admin.Job](s, "message replay --yes --queue a --limit 5 --reason-group", group.Reason).Changed)
	require.Equal(t, []int{55, 10}, []int{dead("a"), dead("b")})

	first := decode[admin.Page[admin.Summary]](s, "message list --queue a")
	require.Len(t, first.Items, 50)
	require.Len(t, decode[admin.Page[admin.Summary]](s, "message list --queue a --cursor="+first.NextCursor).Items, 10)

	// A terminal is asked, and sees a bar.
	cmd := s.command("script", "-qec", "rmq message discard --queue b --rate 20", os.DevNull)
	cmd.Stdin = nil
	keyboard, err := cmd.StdinPipe()
	require.NoError(t, err)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	screen := bufio.NewReader(pipe)
	for question := ""; !strings.HasSuffix(question, "Go ahead?"); {
		question, err = screen.ReadString('?')
		require.NoError(t, err, question)
	}
	s.run("message send --queue b --id late --body x")
	_, err = io.WriteString(keyboard, "y\n")
	require.NoError(t, err)
	out, err := io.ReadAll(screen)
	require.NoError(t, cmp.Or(err, cmd.Wait()), "%s", out)
	require.Regexp(t, `(?s)/10.*10 of 10`, string(out))
	require.Zero(t, dead("b"))
	require.Equal(t, spec.Ready, decode[admin.Message](s, "message get late").State, "it was not counted")
}

func TestAJobOutlivesTheCommandThatFollowsIt(t *testing.T) {
	s := newShell(t)
	s.kill("q", 20)
	var stderr bytes.Buffer
	cmd := s.command(harness.Binary(t, "rmq"), "message", "replay", "--all", "--yes", "--rate", "0.01")
	cmd.Stderr = &stderr
	require.NoError(t, cmd.Start())
	var jobs []admin.Job
	s.f.Until("the job has started", func() bool {
		jobs = decode[admin.Page[admin.Job]](s, "job list").Items
		return len(jobs) > 0
	})
	require.Equal(t, spec.JobRunning, decode[admin.Job](s, "job get", jobs[0].ID).State)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.ErrorContains(t, cmd.Wait(), "130")
	require.Contains(t, stderr.String(), "rmq job stop "+jobs[0].ID)

	require.Equal(t, spec.JobStopped, decode[admin.Job](s, "job stop", jobs[0].ID).State)
	s.fails(1, "ended as stopped", "job watch", jobs[0].ID)
}
