package paceredis_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

const (
	forever = time.Duration(math.MaxInt64)
	ms      = time.Millisecond
)

// patient keeps a busy test machine from looking like an outage.
var patient = paceredis.Timeout(20 * time.Second)

func init() { logging.Disable() } // go-redis logs each fault that the tests cause

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func parse(t testing.TB, text string) pace.Limit {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	must(t, err)
	return limit
}

// take acquires n permits, which must be free.
func take(t testing.TB, key paceredis.Key, n int) *pace.Grant {
	t.Helper()
	grant, err := key.AcquireWithin(t.Context(), n, 0)
	must(t, err)
	return &grant
}

// try reports whether n permits were free. Only a refusal counts as no.
func try(t testing.TB, key paceredis.Key, n int) bool {
	t.Helper()
	_, err := key.AcquireWithin(t.Context(), n, 0)
	if err != nil && !errors.Is(err, pace.ErrRefused) {
		t.Error(err)
	}
	return err == nil
}

func refusal(t testing.TB, err error) *pace.RefusedError {
	t.Helper()
	refused, ok := errors.AsType[*pace.RefusedError](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refused
}

func retryAfter(t testing.TB, key paceredis.Key, n int) time.Duration {
	t.Helper()
	_, err := key.AcquireWithin(t.Context(), n, 0)
	return refusal(t, err).RetryAfter
}

func statusOf(t testing.TB, key paceredis.Key) pace.Status {
	t.Helper()
	status, err := key.Status(t.Context())
	must(t, err)
	return status
}

func matches(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func unavailable(t testing.TB, err error) {
	t.Helper()
	if !errors.Is(err, paceredis.ErrUnavailable) || errors.Is(err, pace.ErrRefused) {
		t.Fatalf("got %v, want ErrUnavailable alone", err)
	}
}

func remaining(t testing.TB, key paceredis.Key, want int) {
	t.Helper()
	equal(t, "remaining", statusOf(t, key).Remaining, want)
}
