package access

import (
	"context"
	"crypto/rand"
	"net/netip"
	"time"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	// Each hash takes 19 MiB, so few run at once.
	concurrentHashes = 2
	hashWait         = 5 * time.Second

	// Tries are counted per throttleWindow, so nobody is shut out for longer after the last wrong one.
	throttleWindow  = time.Minute
	triesPerPair    = 5 // one name from one address
	triesPerName    = 20
	triesPerAddress = 30
	// familiarFor is how long a login exempts its name and address from the two wider limits,
	// so that strangers elsewhere cannot shut the user out at all.
	familiarFor = 30 * 24 * time.Hour
)

func validatePassword(field, password string) error {
	if utf8.RuneCountInString(password) < admin.MinPassword || tooLong(password) {
		return spec.Invalid.Fieldf(field, "must be %d to %d characters long", admin.MinPassword, admin.MaxSecret)
	}
	return nil
}

func tooLong(password string) bool { return utf8.RuneCountInString(password) > admin.MaxSecret }

// NewPassword returns a random password.
func NewPassword() string { return rand.Text() }

func argon2Hash(password string) (string, error) {
	return argon2id.CreateHash(password, &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32})
}

// hashSlot waits for a turn to hash. The caller must release it.
func (a *Authenticator) hashSlot(ctx context.Context) (release func(), err error) {
	select {
	case a.hashing <- struct{}{}:
		return func() { <-a.hashing }, nil
	case <-ctx.Done():
	case <-time.After(hashWait):
	}
	return nil, spec.Unavailable.Errorf("too many logins are under way; try again")
}

func (a *Authenticator) hashPassword(ctx context.Context, password string) (string, error) {
	release, err := a.hashSlot(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	return argon2Hash(password)
}

// attempt is one try of a password.
type attempt struct{ name, network string }

// newAttempt groups IPv6 addresses by /64, which one host may own. All that is no address counts as one.
func newAttempt(name, address string) attempt {
	ip, _ := netip.ParseAddr(address) // the zero address serves
	if withPort, err := netip.ParseAddrPort(address); err == nil {
		ip = withPort.Addr()
	}
	if ip = ip.Unmap(); ip.Is6() {
		return attempt{name, netip.PrefixFrom(ip, 64).Masked().String()}
	}
	if ip.IsValid() {
		return attempt{name, ip.String()}
	}
	return attempt{name, "an unknown address"}
}

// Subjects are hashed, because people type passwords into the name field.
func (t attempt) pair() string     { return hashOf("pair " + t.network + " " + t.name) }
func (t attempt) familiar() string { return hashOf("familiar " + t.network + " " + t.name) }

// verifyPassword returns the user's hash if the password fits it, and "" if not. An unknown name takes as long.
// The try is counted before it is made, so that parallel tries get no further than serial ones.
func (a *Authenticator) verifyPassword(ctx context.Context, try attempt, password string) (string, error) {
	release, err := a.hashSlot(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	if err := a.throttle(ctx, try); err != nil {
		return "", err
	}
	account, exists, err := a.store.Account(ctx, accounts.ID(admin.KindUser, try.name))
	if err != nil {
		return "", err
	}
	if !exists {
		_, err := argon2Hash(password)
		return "", err
	}
	fits, err := argon2id.ComparePasswordAndHash(password, account.SecretHash)
	if err != nil {
		return "", err
	}
	if !fits || account.Disabled {
		a.record(ctx, a.entry(account.ID, "user.login_failed", try.name, "from "+try.network))
		return "", nil
	}
	return account.SecretHash, a.store.ForgiveTries(ctx, try.pair(), try.familiar(), a.now().Add(familiarFor).UnixMilli())
}

func (a *Authenticator) throttle(ctx context.Context, try attempt) error {
	type limit struct {
		subject string
		tries   int
	}
	now := a.now()
	familiar, err := a.store.IsFamiliar(ctx, try.familiar(), now.UnixMilli())
	if err != nil {
		return err
	}
	limits := []limit{{try.pair(), triesPerPair}}
	if !familiar {
		limits = []limit{{hashOf("address " + try.network), triesPerAddress}, limits[0], {hashOf("name " + try.name), triesPerName}}
	}
	for _, l := range limits {
		allowed, err := a.store.CountTry(ctx, l.subject, l.tries, now.UnixMilli(), now.Add(throttleWindow).UnixMilli())
		if err != nil {
			return err
		}
		if !allowed {
			return spec.Unavailable.Fieldf("password", "was wrong too often; try again in a minute")
		}
	}
	return nil
}
