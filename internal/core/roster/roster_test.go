package roster

import (
	"math"
	"strconv"
	"testing"
)

type names = Roster[string]

func join(r *names, key string, permits int) *Call[string] {
	c := &Call[string]{Caller: key, Permits: permits}
	r.Join(c, key, 1, nil)
	return c
}

// serve returns whose the next calls are.
func serve(r *names, calls int) (order string) {
	for range calls {
		c := r.Next()
		r.Serve(c)
		order += c.Caller
	}
	return order
}

func TestAbsentTenantsAreForgotten(t *testing.T) {
	for permits, most := range map[int]int{1: 10, 1 << 30: spareResting + 10} {
		var r names
		join(&r, "stays", 1)
		stays := r.Next()
		for i := range 50_000 {
			join(&r, strconv.Itoa(i), permits)
			r.Settle(r.Serve(r.Next()), permits+1)
			r.Leave(join(&r, "gone"+strconv.Itoa(i), 1))
		}
		if len(r.tenants) > most {
			t.Errorf("calls for %d left %d tenants", permits, len(r.tenants))
		}
		if r.Settle(r.Serve(stays), 9); r.tenants != nil {
			t.Error("an empty roster holds tenants")
		}
	}
}

func TestCallsThatComeBackKeepTheirOrder(t *testing.T) {
	var r names
	calls := []*Call[string]{join(&r, "a", 1), join(&r, "a", 1), join(&r, "a", 1), join(&r, "a", 1)}
	first, second, third := r.Next(), r.Next(), r.Next()
	r.PutBack(first)
	r.PutBack(third)
	r.PutBack(second)
	for i, want := range calls {
		if r.Next() != want {
			t.Fatalf("call %d is out of order", i)
		}
	}
}

func TestNeitherAHugeNorAnEmptyCallUpsetsTheTurns(t *testing.T) {
	var r names
	join(&r, "a", math.MaxInt)
	for range 3 {
		join(&r, "a", 0)
		join(&r, "b", 1)
	}
	r.Leave(r.Next())
	if got := serve(&r, 6); got != "ababab" {
		t.Errorf("served %s", got)
	}
}

func TestARefundOfAForgottenChargeIsNoCredit(t *testing.T) {
	var r names
	join(&r, "a", 5)
	for range 20 {
		join(&r, "b", 1)
	}
	old := r.Serve(r.Next())
	serve(&r, 10)
	for range 5 {
		join(&r, "a", 1)
	}
	r.Settle(old, 0)
	if got := serve(&r, 6); got != "ababab" && got != "bababa" {
		t.Errorf("served %s", got)
	}
}
