package pace_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pace/pace"
)

func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

func TestInvalidLimitNamesItsFault(t *testing.T) {
	two := pace.PerSecond(2)
	smooth, warmUp, window := pace.Smooth(two), pace.WarmUp(two, second), pace.Window(5, second)
	for i, c := range []struct {
		limit pace.Limit
		fault string
	}{
		{pace.Limit{}, "zero Limit"},
		{pace.Limit{}.PerCall(), "zero Limit"},
		{pace.Limit{}.WithRate(two), "zero Limit"},
		{pace.Smooth(pace.Rate{}), "rate must be above zero"},
		{pace.Smooth(pace.PerSecond(-1)), "not -1"},
		{pace.Smooth(pace.PerSecond(math.NaN())), "not NaN"},
		{pace.Smooth(pace.PerSecond(math.Inf(-1))), "not -Inf"},
		{pace.Smooth(pace.Per(1, 0)), "period must be above zero"},
		{pace.Smooth(pace.Per(math.Inf(1), -second)), "not -1s"},
		{smooth.WithBurst(-1), "burst must be 0 or more"},
		{pace.Bucket(two, 0), "burst of at least 1"},
		{pace.WarmUp(two, -1), "warm-up period"},
		{warmUp.WithColdFactor(0.9), "cold factor"},
		{warmUp.WithColdFactor(math.NaN()), "cold factor"},
		{warmUp.WithColdFactor(math.Inf(1)), "cold factor"},
		{pace.Window(0, second), "at least 1 permit"},
		{pace.Window(1, 0), "period must be above zero"},
		{smooth.WithColdFactor(3), "WithColdFactor does not apply to Smooth"},
		{window.WithBurst(3).PerCall(), "WithBurst does not apply to Window"},
		{window.WithRate(two), "WithRate does not apply to Window"},
		{pace.Unlimited().WithBurst(3), "WithBurst does not apply to Unlimited"},
		{pace.All(smooth, window).WithRate(two), "WithRate does not apply to All"},
		{pace.All(), "at least one limit"},
		{pace.All(smooth, window.WithBurst(3)), "WithBurst does not apply to Window"},
		{pace.All(smooth, pace.Limit{}), "part 2: the zero Limit"},
		{pace.All(slices.Repeat([]pace.Limit{window}, 33)...), "at most 32 parts"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			says(t, c.limit.Validate(), c.fault)
			says(t, panicOf(func() { pace.New(c.limit) }), c.fault)
			says(t, panicOf(func() { pace.NewKeyed(c.limit) }), c.fault)
			_, err := c.limit.MarshalText()
			says(t, err, c.fault)
			equal(t, "text", c.limit.String(), "invalid")
		})
	}
}

func TestInvalidOptionPanics(t *testing.T) {
	says(t, panicOf(func() { pace.MaxWaiters(-1) }), "MaxWaiters", "not -1")
	says(t, panicOf(func() { pace.MaxKeys(0) }), "MaxKeys", "not 0")
}

func TestLimitsThatMeanTheSameAreEqual(t *testing.T) {
	a, b, c := pace.Window(1, second), pace.Window(2, second), pace.Smooth(pace.PerSecond(3))
	equal(t, "All of one", pace.All(a), a)
	equal(t, "nested All", pace.All(pace.All(a, b), c), pace.All(a, pace.All(b, c)))
	equal(t, "All with Unlimited", pace.All(pace.Unlimited(), a), a)
	equal(t, "PerCall of All", pace.All(a, b).PerCall(), pace.All(a.PerCall(), b.PerCall()))
	equal(t, "infinite rates", pace.Per(math.Inf(1), year), pace.PerSecond(math.Inf(1)))
}

func TestModifiersLeaveTheOriginalAlone(t *testing.T) {
	bucket := pace.Bucket(pace.PerSecond(2), 5)
	both := pace.All(bucket, pace.Window(9, second))
	equal(t, "new rate", bucket.WithRate(pace.PerSecond(7)).String(), "7/s burst 5")
	equal(t, "new burst", bucket.WithBurst(7).String(), "2/s burst 7")
	equal(t, "per call", both.PerCall().String(), "2 calls/s burst 5, 9 calls/s")
	equal(t, "original", both.String(), "2/s burst 5, 9/s")
}
