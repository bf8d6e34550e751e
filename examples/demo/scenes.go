package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// jammed is the order that the warehouse fails to ship at first.
var jammed = order{5, "honey"}

var errDeclined = errors.New("the card was declined")

type scene struct {
	title string
	order order
	act   func(*stage, context.Context, order) (messageID string, err error)
	// What must follow: the message's last state, and at least this many check-backs and deliveries.
	ends             rmq.State
	checks, attempts int
}

var scenes = []scene{
	{"The transaction commits", order{1, "tea"}, (*stage).commit, rmq.Done, 0, 1},
	{"The transaction rolls back", order{2, "coffee"}, (*stage).rollBack, rmq.Cancelled, 0, 0},
	{"The producer dies after its commit, before confirming", order{3, "cocoa"}, (*stage).dieAfterCommit, rmq.Done, 1, 1},
	{"The producer dies before its commit", order{4, "sugar"}, (*stage).dieBeforeCommit, rmq.Cancelled, 1, 0},
	{"The consumer fails once", jammed, (*stage).commit, rmq.Done, 0, 2},
}

func say(who, format string, args ...any) {
	fmt.Printf("   %-10s %s\n", who, fmt.Sprintf(format, args...))
}

func (s *stage) play(ctx context.Context) error {
	for i, scene := range scenes {
		fmt.Printf("\n%d. %s\n", i+1, scene.title)
		if err := s.playScene(ctx, scene); err != nil {
			return fmt.Errorf("order %d: %w", scene.order.Number, err)
		}
	}
	return s.compareDatabases(ctx)
}

func (s *stage) playScene(ctx context.Context, scene scene) error {
	s.floor.Lock()
	id, err := scene.act(s, ctx, scene.order)
	s.floor.Unlock()
	if err != nil {
		return err
	}
	var state rmq.State
	for ; !state.Finished() && state != rmq.Dead && state != rmq.InDoubt; time.Sleep(poll) {
		if state, err = s.state(ctx, id); err != nil {
			return err
		}
	}

	s.floor.Lock()
	defer s.floor.Unlock()
	if state != scene.ends || s.checks[id] < scene.checks || s.attempts[id] < scene.attempts {
		return fmt.Errorf("its message is %s after %d check-backs and %d deliveries; expected %s, %d and %d",
			state, s.checks[id], s.attempts[id], scene.ends, scene.checks, scene.attempts)
	}
	if s.attempts[id] == 0 {
		say("RMQ", "the message is %s, and nobody received it", state)
	} else {
		say("RMQ", "the message is %s", state)
	}
	return nil
}

func (s *stage) state(ctx context.Context, id string) (rmq.State, error) {
	states, err := s.shop.client.States(ctx, id)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return states[id], err
}

func (s *stage) commit(ctx context.Context, o order) (string, error) {
	id, err := s.shop.place(ctx, o, func(*sql.Tx, string) error { return nil })
	if err == nil {
		say("shop", "commits, and confirms the message")
	}
	return id, err
}

func (s *stage) rollBack(ctx context.Context, o order) (string, error) {
	id, err := s.shop.place(ctx, o, func(*sql.Tx, string) error { return errDeclined })
	if !errors.Is(err, errDeclined) {
		return id, err
	}
	say("shop", "rolls back, because %v, and cancels the message", err)
	return id, nil
}

func (s *stage) dieAfterCommit(ctx context.Context, o order) (string, error) {
	return s.die(ctx, doomed{Order: o, Commit: true})
}

func (s *stage) dieBeforeCommit(ctx context.Context, o order) (string, error) {
	return s.die(ctx, doomed{Order: o})
}

// die starts this program again, as a process of the shop that kills itself.
func (s *stage) die(ctx context.Context, d doomed) (string, error) {
	d.Shop, d.IDFile = s.shop.shopSettings, filepath.Join(s.dir, fmt.Sprint("message-", d.Order.Number))
	part, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, self) //nolint:gosec // this very program
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), doomedVariable+"="+string(part)), os.Stdout, os.Stderr
	death := cmd.Run()
	id, err := os.ReadFile(d.IDFile)
	if death == nil || err != nil {
		return "", errors.Join(errors.New("the shop's process did not die where it should"), death)
	}
	say("shop", "process %d dies (%v) without a word to RMQ", cmd.Process.Pid, death)

	state, err := s.state(ctx, string(id))
	if err != nil {
		return "", err
	} else if state != rmq.Prepared {
		return "", fmt.Errorf("the dead producer's message is %q, not prepared", state)
	}
	say("RMQ", "the message is still %s", state)
	return string(id), nil
}

func (s *stage) compareDatabases(ctx context.Context) error {
	const numbers = "SELECT COALESCE(GROUP_CONCAT(number, ', ' ORDER BY number), 'none') FROM "
	var ordered, shipped string
	err := errors.Join(
		s.shop.db.QueryRowContext(ctx, numbers+"orders").Scan(&ordered),
		s.warehouse.QueryRowContext(ctx, numbers+"shipments").Scan(&shipped),
	)
	if err != nil {
		return err
	}
	fmt.Printf("\nThe two databases\n")
	say("shop", "committed orders %s", ordered)
	say("warehouse", "shipped orders   %s", shipped)
	if ordered != shipped {
		return errors.New("the databases disagree")
	}
	fmt.Printf("\nOK: every committed order was shipped once, and no other.\n")
	return nil
}
