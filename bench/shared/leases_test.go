package shared

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceredis"
)

// latencies collects how long calls took. It is safe for concurrent use.
type latencies struct {
	sync.Mutex
	all []time.Duration
}

func (l *latencies) since(start time.Time) {
	took := time.Since(start)
	l.Lock()
	defer l.Unlock()
	l.all = append(l.all, took)
}

func (l *latencies) percentile(p int) float64 {
	slices.Sort(l.all)
	return float64(l.all[len(l.all)*p/100])
}

// distant returns a client whose every request takes a millisecond longer to reach the server.
func distant(b *testing.B, server *redistest.Server) *redis.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	client := redis.NewClient(&redis.Options{Addr: listener.Addr().String(), PoolSize: 64})
	b.Cleanup(func() { _, _ = client.Close(), listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go relay(near, server.Addr)
		}
	}()
	return client
}

func relay(near net.Conn, addr string) {
	defer near.Close()
	far, err := net.Dial("tcp", addr)
	if err != nil {
		return // the client reports it
	}
	defer far.Close()
	go func() { _, _ = io.Copy(near, far) }()
	_, _ = io.Copy(delayed{far}, struct{ io.Reader }{near})
}

type delayed struct{ io.Writer }

func (d delayed) Write(p []byte) (int, error) {
	time.Sleep(ms)
	return d.Writer.Write(p)
}

// BenchmarkMiddleware gives the median time of a request through a handler that
// does nothing, under a ceiling in a Redis that is 1 ms away. Requests arrive on
// time whatever became of the last. The floor is the ceiling in memory.
func BenchmarkMiddleware(b *testing.B) {
	const settling, length = 200 * ms, 800 * ms
	ceiling := pace.Bucket(pace.PerSecond(50_000), 50_000)
	nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	under := func(l pace.Acquirer) http.Handler {
		return pacehttp.Middleware(func(*http.Request) pace.Acquirer { return l })(nothing)
	}
	for _, perMilli := range []int{1, 10} {
		for _, c := range []struct {
			name string
			make func(*redis.Client) http.Handler
		}{
			{"floor", func(*redis.Client) http.Handler { return under(pace.New(ceiling)) }},
			{"pace", func(client *redis.Client) http.Handler { return under(paceredis.New(client, "bench", ceiling).For("")) }},
			{"redis_rate", func(client *redis.Client) http.Handler {
				l := redis_rate.NewLimiter(client)
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if result, err := l.Allow(r.Context(), "bench", redis_rate.PerSecond(50_000)); err != nil || result.Allowed == 0 {
						w.WriteHeader(http.StatusTooManyRequests)
					}
				})
			}},
		} {
			b.Run(fmt.Sprintf("requests=%d000ps/%s", perMilli, c.name), func(b *testing.B) {
				handler := c.make(distant(b, redistest.Start(b)))
				serve(b, handler, perMilli, settling)
				took := serve(b, handler, perMilli, length)
				figures{"ns/op": took.percentile(50), "p90-ns": took.percentile(90), "p99-ns": took.percentile(99)}.report(b)
			})
		}
	}
}

func serve(b *testing.B, handler http.Handler, perMilli int, length time.Duration) *latencies {
	var took latencies
	var requests sync.WaitGroup
	request, start := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/", nil), time.Now()
	for at := time.Duration(0); at < length; at += ms {
		time.Sleep(time.Until(start.Add(at)))
		for range perMilli {
			requests.Go(func() {
				response, arrived := httptest.NewRecorder(), time.Now()
				handler.ServeHTTP(response, request)
				if took.since(arrived); response.Code != http.StatusOK {
					b.Errorf("status %d", response.Code)
				}
			})
		}
	}
	requests.Wait()
	return &took
}

// BenchmarkHotAmongCold has 64 callers go round 100,000 keys, and after each
// make nine calls on 100 hot ones. Without those nine, it shows what the cold
// keys have to lose.
func BenchmarkHotAmongCold(b *testing.B) {
	const permits = 10_000_000
	limit := pace.Bucket(pace.Per(1, time.Hour), permits)
	for _, hotCalls := range []int{0, 9} {
		name := fmt.Sprint("hot-calls=", hotCalls)
		b.Run(name+"/redis_rate", func(b *testing.B) {
			l := redis_rate.NewLimiter(redistest.Start(b).Client())
			mix(b, hotCalls, func(ctx context.Context, key string, _ bool) error {
				_, err := l.Allow(ctx, key, redis_rate.Limit{Rate: 1, Period: time.Second, Burst: permits})
				return err
			}).report(b)
		})
		b.Run(name+"/pace", func(b *testing.B) {
			client := redistest.Start(b).Client()
			keyed, onlooker := paceredis.New(client, "bench", limit), paceredis.New(client, "bench", limit)
			var withheld atomic.Int64 // from other processes, beyond what was granted
			f := mix(b, hotCalls, func(ctx context.Context, key string, audit bool) error {
				grant, err := keyed.For(key).AcquireWithin(ctx, 1, 0)
				if err == nil && audit {
					var seen pace.Status
					seen, err = onlooker.For(key).Status(ctx)
					withheld.Add(int64(grant.Remaining - seen.Remaining))
				}
				return err
			})
			f["cold-permits-withheld"] = float64(withheld.Load())
			f.report(b)
			runtime.KeepAlive(keyed)
		})
	}
}

// mix asks for an audit of one cold call in a hundred.
func mix(b *testing.B, hotCalls int, call func(ctx context.Context, key string, audit bool) error) figures {
	const callers, hot, cold, length = 64, 100, 100_000, time.Second
	keys := make([]string, hot+cold)
	for i := range keys {
		keys[i] = fmt.Sprintf("user-%08d", i)
	}
	var rounds atomic.Int64
	var all sync.WaitGroup
	before, start := liveHeap(), time.Now()
	for range callers {
		all.Go(func() {
			for time.Since(start) < length {
				round := int(rounds.Add(1))
				err := call(b.Context(), keys[hot+round%cold], round%100 == 0)
				for i := 0; i < hotCalls && err == nil; i++ {
					err = call(b.Context(), keys[(round*hotCalls+i)%hot], false)
				}
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	took, coldCalls := time.Since(start), float64(rounds.Load())
	defer runtime.KeepAlive(keys)
	return figures{
		"ns/op":        float64(took) / (coldCalls * float64(1+hotCalls)),
		"cold-calls/s": coldCalls / took.Seconds(),
		"kB-kept":      (liveHeap() - before) / 1000,
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
