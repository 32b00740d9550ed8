package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	bytesPerToken = 4
	// saved is how much of its quota the mock lets a caller save up. Vendors allow up
	// to a minute's worth. A client needs some, since requests bunch on their way.
	saved = 2 * time.Second
	// An answer has 100 tokens on average, and so takes a third of a second.
	shortestAnswer, longestAnswer = 20, 180
	perToken                      = time.Second / 300
)

// The mock's limits, as indexes.
const (
	requests = iota
	inputTokens
	outputTokens
	streams
)

var limitNames = [...]string{"requests", "input tokens", "output tokens", "streams"}

// amounts has a number for each limit by the minute.
type amounts [streams]float64

// mock is a model API that enforces a quota, with no help from pace. It takes the
// most that an answer may use when a call starts, and gives back the rest at its end.
type mock struct {
	perSecond  amounts
	maxStreams int

	mu       sync.Mutex
	updated  time.Time
	left     amounts
	open     int
	used     [len(limitNames)]float64 // for streams, in seconds
	refusals int
}

func newMock(q quota) *mock {
	perSecond := amounts{float64(q.Requests) / 60, float64(q.InputTokens) / 60, float64(q.OutputTokens) / 60}
	return &mock{perSecond: perSecond, maxStreams: q.Streams}
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Messages  []struct{ Content string }
		MaxTokens int `json:"max_completion_tokens"`
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil || len(call.Messages) != 1 {
		http.Error(w, `{"error":{"message":"want one message"}}`, http.StatusBadRequest)
		return
	}
	prompt := len(call.Messages[0].Content) / bytesPerToken
	if over := m.begin(amounts{1, float64(prompt), float64(call.MaxTokens)}); over != "" {
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"error":{"message":"too many `+over+`"}}`, http.StatusTooManyRequests)
		return
	}

	answer := min(shortestAnswer+rand.IntN(longestAnswer-shortestAnswer+1), call.MaxTokens)
	w.Header().Set("Content-Type", "text/event-stream")
	for _, tokens := range []int{answer / 2, answer - answer/2} {
		fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":%q}}]}`+"\n\n", strings.Repeat("yes ", tokens))
		_ = http.NewResponseController(w).Flush() // fails only if the caller has gone
		time.Sleep(time.Duration(tokens) * perToken)
	}
	m.end(call.MaxTokens - answer)
	fmt.Fprintf(w, `data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", prompt, answer)
}

// begin charges a call, or names the limit that it is over.
func (m *mock) begin(cost amounts) (over string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.update()
	if m.open == m.maxStreams {
		over = limitNames[streams]
	}
	for i := range cost {
		if cost[i] > m.left[i] {
			over = limitNames[i]
		}
	}
	if over != "" {
		m.refusals++
		return over
	}
	m.open++
	for i := range cost {
		m.left[i] -= cost[i]
		m.used[i] += cost[i]
	}
	return ""
}

func (m *mock) end(unusedOutput int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.update()
	m.open--
	m.left[outputTokens] += float64(unusedOutput)
	m.used[outputTokens] -= float64(unusedOutput)
}

func (m *mock) update() {
	now := time.Now()
	passed := now.Sub(m.updated).Seconds()
	for i, rate := range m.perSecond {
		m.left[i] = min(m.left[i]+rate*passed, rate*saved.Seconds())
	}
	m.used[streams] += float64(m.open) * passed
	m.updated = now
}

// measure returns the share of each limit that is used in the next d.
func (m *mock) measure(d time.Duration) (shares [len(limitNames)]float64) {
	sample := func() (time.Time, [len(limitNames)]float64) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.update()
		return m.updated, m.used
	}
	start, before := sample()
	time.Sleep(d)
	end, after := sample()
	for i, allowed := range append(m.perSecond[:], float64(m.maxStreams)) {
		shares[i] = (after[i] - before[i]) / (allowed * end.Sub(start).Seconds())
	}
	return shares
}

func (m *mock) refused() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusals
}
