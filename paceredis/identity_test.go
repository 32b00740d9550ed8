package paceredis_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/paceredis"
)

// A Transport finds what it knows of a key by its identity.
func TestAKeyFromUnderKeepsItsIdentity(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: "never-dialled.invalid:1"})
	defer client.Close()
	plan := pace.Smooth(pace.PerSecond(5))
	users, others := paceredis.New(client, "users", plan), paceredis.New(client, "others", plan)
	ada := bridge.Identity(users.Under(plan).For("ada"))
	if ada != bridge.Identity(users.Under(plan).For("ada")) {
		t.Error("one key has two identities")
	}
	if ada == bridge.Identity(users.For("bob")) || ada == bridge.Identity(others.For("ada")) {
		t.Error("two keys have one identity")
	}
}
