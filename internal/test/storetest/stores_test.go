package storetest

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pace/pace/internal/test/redistest"
)

func TestMain(m *testing.M) {
	// These tests mostly sleep, so many more can run at once than there are cores.
	if err := flag.Set("test.parallel", "32"); err != nil {
		log.Fatal(err)
	}
	Main(m)
}

// A store is one of the places where a limit's state can live.
type store struct {
	name    string
	servers func(*testing.T) []string // starts them; nil unless it is Redis
}

var (
	aLimiter = &store{name: "Limiter"}
	aKey     = &store{name: "Key"}
	aFile    = &store{name: "file"}
	aNode    = &store{"Redis", func(t *testing.T) []string { return []string{redistest.Start(t).Addr} }}
	aCluster = &store{"Cluster", func(t *testing.T) (servers []string) {
		for _, node := range redistest.StartCluster(t) {
			servers = append(servers, node.Addr)
		}
		return servers
	}}

	everyStore   = []*store{aLimiter, aKey, aFile, aNode, aCluster}
	sharedStores = []*store{aFile, aNode, aCluster}
	keyedStores  = []*store{aKey, aNode, aCluster}
	// A Limiter cannot be asked under two limits, and only it starts with a Smooth empty.
	keyLikeStores = []*store{aKey, aFile, aNode, aCluster}
)

func (s *store) inMemory() bool { return !slices.Contains(sharedStores, s) }

// A behaviour is one test, which every store of a list must pass unchanged.
type behaviour struct {
	name string
	test func(*scene)
}

// A group is behaviours and the stores that have them.
type group struct {
	stores     []*store
	behaviours []behaviour
}

func TestBehaviour(t *testing.T) {
	t.Parallel()
	runTogether(t,
		group{everyStore, slices.Concat(verbs, waiting, noticing, settling, changing, warming, calendars, inFlight, wrappers, overload)},
		group{keyLikeStores, slices.Concat(disagreeing, likeAKey)},
		group{keyedStores, plans},
	)
}

// runTogether runs all behaviours at once, on one set of servers for each store.
func runTogether(t *testing.T, groups ...group) { run(t, (*testing.T).Parallel, groups) }

// runInTurn is for behaviours that keep the processors busy.
func runInTurn(t *testing.T, groups ...group) { run(t, func(*testing.T) {}, groups) }

func run(t *testing.T, schedule func(*testing.T), groups []group) {
	for _, store := range everyStore {
		var behaviours []behaviour
		for _, g := range groups {
			if slices.Contains(g.stores, store) {
				behaviours = append(behaviours, g.behaviours...)
			}
		}
		if len(behaviours) == 0 {
			continue
		}
		t.Run(store.name, func(t *testing.T) {
			schedule(t)
			stage := scene{T: t, store: store}
			if store.servers != nil {
				stage.servers = store.servers(t)
				t.Cleanup(Address{Servers: stage.servers}.Disconnect)
			}
			if !store.inMemory() {
				stage.pulse = takePulse(stage)
			}
			for _, b := range behaviours {
				t.Run(b.name, func(t *testing.T) {
					schedule(t)
					play := func(t *testing.T) {
						s := stage
						s.T = t
						b.test(&s)
					}
					if store.inMemory() {
						synctest.Test(t, play) // where no time passes unseen, so every margin is nil
					} else {
						play(t)
					}
				})
			}
		})
	}
}

var lastName atomic.Int64

// newAddress returns one at which nothing is stored.
func (s *scene) newAddress() Address {
	if s.store == aFile {
		dir := s.TempDir()
		// A limiter's last look may make the file anew while its directory is being removed.
		s.Cleanup(func() { redistest.Eventually(s.T, "the file is gone", func() bool { return os.RemoveAll(dir) == nil }) })
		return Address{Name: filepath.Join(dir, "state")}
	}
	return Address{Servers: s.servers, Name: fmt.Sprint("test", lastName.Add(1))}
}
