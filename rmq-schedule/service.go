package schedule

import (
	"context"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-schedule/internal/job"
)

// service adds the token to each call, and gives each error its code.
type service struct {
	stub  scheduleservice.Client
	token func() (string, error)
}

func (s service) Claim(ctx context.Context, request *schedulepb.ClaimChecksRequest) (_ *schedulepb.ClaimChecksReply, err error) {
	if request.Token, err = s.token(); err != nil {
		return nil, err
	}
	reply, err := s.stub.ClaimChecks(ctx, request)
	return reply, dial.Error(err)
}

func (s service) Report(ctx context.Context, answers []*schedulepb.CheckAnswer) error {
	token, err := s.token()
	if err != nil {
		return err
	}
	_, err = s.stub.ReportChecks(ctx, &schedulepb.ReportChecksRequest{Token: token, Answers: answers})
	return dial.Error(err)
}

type sweepCall func(context.Context, *schedulepb.SweepRequest, ...callopt.Option) (*schedulepb.SweepReply, error)

func (s service) sweep(call sweepCall) job.Pass {
	return func(ctx context.Context) (job.Progress, error) {
		token, err := s.token()
		if err != nil {
			return job.Progress{}, err
		}
		reply, err := call(ctx, &schedulepb.SweepRequest{Token: token})
		if err != nil {
			return job.Progress{}, dial.Error(err)
		}
		return job.Progress{Count: int(reply.Count), More: reply.More}, nil
	}
}
