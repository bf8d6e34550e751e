package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	freePort = "127.0.0.1:0"
	poll     = 20 * time.Millisecond
)

// server is a running rmq serve.
type server struct {
	rpcAddr, httpAddr, amqp string
	token, password         string

	logPath string
	stop    func()
}

// startServer returns once rmq serve has started, on ports of its own choosing.
func startServer(ctx context.Context, binary, dir, amqp string) (*server, error) {
	s := &server{amqp: amqp, token: rand.Text(), password: strings.ToLower(rand.Text()), logPath: filepath.Join(dir, "rmq.log")}
	log, err := os.Create(s.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(running, binary, "serve", "--data", dir, "--tick", "100ms") //nolint:gosec // the user names the program
	// The user's own settings could point the demo at a real database.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RMQ_") })
	cmd.Env = append(cmd.Env, "RMQ_RPC_ADDR="+freePort, "RMQ_HTTP_ADDR="+freePort, "RMQ_OPS_ADDR="+freePort,
		"RMQ_AMQP="+amqp, "RMQ_BOOTSTRAP_TOKEN="+s.token, "RMQ_BOOTSTRAP_PASSWORD="+s.password)
	cmd.Stderr = log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Start(); err != nil {
		stop()
		return nil, fmt.Errorf("start rmq: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says why it ended
	}()
	s.stop = func() {
		stop()
		<-exited
	}

	for !s.started() {
		select {
		case <-time.After(poll):
		case <-exited:
			return nil, fmt.Errorf("rmq serve ended while it was starting%s", s.logForError())
		case <-ctx.Done():
			s.stop()
			return nil, context.Cause(ctx)
		}
	}
	return s, nil
}

// started takes the addresses from the log, and reports whether all of them are there.
func (s *server) started() bool {
	log, _ := os.ReadFile(s.logPath) // the caller tries again
	for line := range bytes.Lines(log) {
		var entry struct{ Msg, Part, Addr string }
		switch err := json.Unmarshal(line, &entry); {
		case err != nil:
		case entry.Msg == "listening" && entry.Part == "rpc":
			s.rpcAddr = entry.Addr
		case entry.Msg == "listening" && entry.Part == "http":
			s.httpAddr = entry.Addr
		case entry.Msg == "started":
			return true
		}
	}
	return false
}

// logForError returns the log as the end of an error's text, because the file is about to be deleted.
func (s *server) logForError() string {
	log, _ := os.ReadFile(s.logPath) // the error stands without it
	return "\nThe log of rmq serve:\n" + string(bytes.TrimSpace(log))
}
