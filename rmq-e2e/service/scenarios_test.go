package service_test

import (
	"path/filepath"
	"reflect"
	"runtime"
	"testing"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(24)
	m.Run()
}

// quickTicks keeps the scheduler's waits out of the tests' running time.
func quickTicks() []string { return []string{"RMQ_TICK=200ms", "RMQ_PURGE_EVERY=1s"} }

// replicated is two services and two schedulers, or rmq serve on SQLite, which has one node.
func replicated(kind daltest.Kind, amqp ...string) harness.Config {
	config := harness.Config{Database: kind, AMQP: amqp, Env: quickTicks()}
	if kind != daltest.SQLite {
		config.Services, config.Schedulers = 2, 2
	}
	return config
}

// TestPromises runs the scenarios that stop no process. They share one system for each database, so
// each also shows that its troubles do not touch the others.
func TestPromises(t *testing.T) {
	t.Parallel()
	scenarios := []func(*world){
		confirmedMessageArrivesAndCancelledOneNever,
		copyInRabbitMQIsTheCallersBytesWithTheIDAndCounters,
		repeatedCallPublishesNothingNew,
		racingDecisionsGiveEachIDOneOutcome,
		contradictionIsAConflictAndChangesNothing,
		failuresClimbTheLadderToDeadAndAReplayStartsAfresh,
		silenceIsResentOnceByAnyNumberOfSchedulers,
		doneMessageIsPurgedAndDeadOneStays,

		checkAnswerDecidesThePreMessage,
		preMessageIsCheckedAtItsProducer,
		eachCheckIsMadeOnceByAnyNumberOfSchedulers,
		hangingCheckURLDelaysNobodyElse,

		topicsRouteByTheirType,
		eachSubscriberHasItsOwnAttempts,
		unmatchedMessageIsDeadUntilABindingAndAReplay,
		exchangeGetsKeyAndHeadersAndOnlyBadMessagesPay,
		webhookIsSignedAndRetriedAsItAsks,
		hangingWebhookIsBoundedAndDelaysNobodyElse,
		directMessageMeetsAnotherReplicasSettingsAtOnce,

		delayCountsFromTheConfirmAndIsNeverEarly,
		waitingMessageCanBeCalledOff,
		pausedQueueHoldsEverythingUntilItIsResumed,
		rateHoldsAcrossReplicas,

		acknowledgementReleasesTheNextOfItsKey,
		deadMessageHoldsOnlyItsOwnKey,
		orderRefusesWhatWouldBreakIt,

		absentConsumersCauseNoCopyAndNoDeath,
		purgedOrDeletedQueueIsRefilled,
		overtakenMessageIsResentDespiteABacklog,
	}
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		system := harness.Start(t, replicated(kind, servertest.SharedBroker(t).URL))
		for _, scenario := range scenarios {
			t.Run(nameOf(scenario), func(t *testing.T) {
				t.Parallel()
				scenario(newWorld(t, system))
			})
		}
	})
}

func nameOf(scenario func(*world)) string {
	return filepath.Ext(runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name())[1:]
}
