package chaos_test

import (
	"flag"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

var (
	databases = flag.String("databases", "postgres", "the databases to run on, one after another: postgres, mysql, sqlite, patroni, galera, vitess")
	messages  = flag.Int("messages", 1000, "the least number of messages to commit")
	faults    = flag.Int("faults", 0, "the number of faults; 0 is a short run with one of each main kind")
	only      = flag.String("only", "", "the faults to draw from, such as \"kill service,cut caller-service\"; the default is all")
	seed      = flag.Uint64("seed", 1, "picks the faults, their order and their lengths")
)

func TestMain(m *testing.M) {
	if description := os.Getenv(roleVariable); description != "" {
		if err := act(description); err != nil {
			log.Panic(err)
		}
		return
	}
	m.Run()
}

// scale is the size of a run.
type scale struct {
	seed uint64
	// With 0 faults, each one is drawn once.
	messages, faults int
	// only names the faults to draw from, if not all. None lasts more than longest.
	only    []string
	longest time.Duration
}

func TestEveryCommittedTransactionHasExactlyOneEffect(t *testing.T) {
	for kind := range strings.SplitSeq(*databases, ",") {
		t.Run(kind, func(t *testing.T) {
			s := scale{seed: *seed, messages: *messages, faults: *faults, longest: time.Minute}
			if s.faults == 0 {
				s.longest = time.Second / 2
			}
			if *only != "" {
				s.only = strings.Split(*only, ",")
			}
			switch kind {
			case "patroni":
				run(t, startReplicated(t, startPatroni, s.seed), s)
			case "galera":
				run(t, startReplicated(t, startGalera, s.seed), s)
			case "vitess":
				run(t, startSingle(t, daltest.Vitess, s.seed), s)
			default:
				require.Contains(t, daltest.Kinds(), daltest.Kind(kind))
				if s.faults == 0 && s.only == nil {
					s.only = mainFaults()
				}
				run(t, startSingle(t, daltest.Kind(kind), s.seed), s)
			}
		})
	}
}

func mainFaults() []string {
	return []string{
		"kill service", "freeze service", "kill scheduler", "kill producer", "kill consumer", "kill database", "replace broker",
		"silence service-broker", "cut caller-service", "lose-commit service-database", "lose-commit producer-database",
		"lose-commit consumer-database", "stop service", "slow handlers", "hang handlers", "crash handlers", "discard handlers",
	}
}

func run(t *testing.T, c *cluster, s scale) {
	began, rounds := time.Now(), c.plan(s)
	if c.vitess != nil {
		rounds = slices.Insert(rounds, len(rounds)*5/6, c.resharding())
	}
	var healed []time.Time
	played := 0
	for i, r := range rounds {
		c.awaitCommitted(max(s.messages*(i+1)/len(rounds), c.records.count(committed)+100)) // each fault meets traffic
		t.Logf("%4.0f s, %6d committed: %v for %s", time.Since(began).Seconds(), c.records.count(committed), r.faults, r.hold)
		r.play()
		healed, played = append(healed, time.Now()), played+len(r.faults)
	}
	stuck, settledAt := c.settle()
	settled := settledAt.Sub(healed[len(healed)-1])

	h := c.records.history()
	broken := h.check()
	assert.Empty(t, stuck[:min(len(stuck), 20)], "%d messages are stuck", len(stuck))
	assert.Empty(t, broken[:min(len(broken), 20)], "%d promises are broken", len(broken))
	assert.GreaterOrEqual(t, len(h.transfers), s.messages)
	assert.True(t, c.commitFaults < 3 || c.lostCommits > 0, "the links no longer recognise a COMMIT")
	if c.replicated != nil {
		c.judgeOutages(h)
	}

	recoveries := make([]time.Duration, len(healed))
	for i, moment := range healed {
		var last effect
		if recoveries[i], last = h.recovery(moment); recoveries[i] > 30*time.Second {
			t.Logf("slow recovery after %v, healed at %.0f s: %s waited in %s from %.0f s to %.0f s", rounds[i].faults, moment.Sub(began).Seconds(),
				last.name, last.queue, h.transfers[last.name].at.Sub(began).Seconds(), last.at.Sub(began).Seconds())
		}
	}
	slices.Sort(recoveries)
	t.Logf("seed %d: %d faults in %.0f s; %d COMMITs lost their reply", s.seed, played, time.Since(began).Seconds(), c.lostCommits)
	t.Logf("messages: %d committed, %d rolled back, %d whose producer could not tell", len(h.transfers), c.records.count(rolledBack), c.records.count(unknown))
	t.Logf("effects: %d; duplicates that an inbox turned away: %d; broken promises: %d; stuck: %d", len(h.effects), c.records.count(duplicate), len(broken), len(stuck))
	t.Logf("handlers that hung: %d; crashes that a message caused: %d; discards: %d", c.records.count(hung), c.crashes, len(h.discards))
	t.Logf("time to recover: median %.1f s, worst %.1f s; nothing was left %.1f s after the last fault",
		recoveries[len(recoveries)/2].Seconds(), recoveries[len(recoveries)-1].Seconds(), settled.Seconds())
}
