package pacehttp_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

var proxies = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("fe80::/10"),
	netip.MustParsePrefix("::ffff:172.16.0.0/108"),
}

func from(peer string, headers ...string) *http.Request {
	return &http.Request{RemoteAddr: peer, Header: headerOf(headers...)}
}

func TestAPeerHasOneKeyHoweverItIsSpelled(t *testing.T) {
	key := pacehttp.ClientIP()
	for want, peers := range map[string][]string{
		"192.0.2.1":     {"192.0.2.1:80", "192.0.2.1:81", "192.0.2.1", "[::ffff:192.0.2.1]:80", "::ffff:c000:201"},
		"192.0.2.2":     {"::ffff:192.0.2.2", "[64:ff9b::c000:202]:80"},
		"2001:db8::/64": {"2001:db8::1", "[2001:db8::2]", "[2001:DB8:0:0:ffff::7]:81", "[2001:db8::1%eth0]:81"},
		"unknown":       {"", "pipe", "host:80", "0.0.0.0:80", "[::]:80", "::ffff:0.0.0.0", "192.0.2.01", "[2001:db8::1", "[2001:db8::1]x"},

		"2001:db8:0:1::/64": {"2001:db8:0:1::1"},
	} {
		for _, peer := range peers {
			if got := key(from(peer, "X-Forwarded-For: 203.0.113.9")); got != want {
				t.Errorf("%q has the key %q, want %q", peer, got, want)
			}
		}
	}
}

func TestForwardedForIsReadFromTheRight(t *testing.T) {
	key := pacehttp.ClientIP(proxies...)
	for _, c := range []struct{ peer, lines, want string }{
		{"192.0.2.1:80", "203.0.113.9", "192.0.2.1"},
		{"10.0.0.1:80", "203.0.113.9", "203.0.113.9"},
		{"10.0.0.1:80", "198.51.100.1, 203.0.113.9:81 ,\t10.0.0.2", "203.0.113.9"},
		{"10.0.0.1:80", "198.51.100.1\n203.0.113.9\n10.0.0.2", "203.0.113.9"},
		{"10.0.0.1:80", "[2001:db8::7]:81, ::ffff:10.0.0.2", "2001:db8::/64"},
		{"10.0.0.1:80", `"unclosed, 203.0.113.9`, "203.0.113.9"},
		{"10.0.0.1:80", "198.51.100.1, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1:80", "198.51.100.1, 0.0.0.0", "10.0.0.1"},
		{"10.0.0.1:80", "198.51.100.1,", "198.51.100.1"},
		{"10.0.0.1:80", "192.0.2.7, , 10.0.0.2", "192.0.2.7"},
		{"10.0.0.1:80", "192.0.2.7\n\n,,10.0.0.2", "192.0.2.7"},
		{"10.0.0.1:80", "2001:db8:a:b:1:2:3:4:50123", "2001:db8:a:b::/64"},
		{"10.0.0.1:80", "2001:db8:a:b:1:2:3:4:99999", "10.0.0.1"},
		{"10.0.0.1:80", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"10.0.0.1:80", "", "10.0.0.1"},
		{"10.0.0.1:80", "203.0.113.9" + strings.Repeat(",10.0.0.2", 100_000), "203.0.113.9"},
		{"[::ffff:10.0.0.1]:80", "203.0.113.9", "203.0.113.9"},
		{"[fe80::1%eth0]:80", "203.0.113.9", "203.0.113.9"},
		{"172.16.0.1:80", "203.0.113.9", "203.0.113.9"},
	} {
		r := from(c.peer, "X-Real-IP: 198.51.100.2", "Forwarded: for=198.51.100.3")
		r.Header["X-Forwarded-For"] = strings.Split(c.lines, "\n")
		if got := key(r); got != c.want {
			t.Errorf("%s with %.80q has the key %q, want %q", c.peer, c.lines, got, c.want)
		}
	}
}

func TestOnlyTheChosenHeaderIsRead(t *testing.T) {
	for _, c := range []struct{ header, value, want string }{
		{"x-real-ip", "203.0.113.9", "203.0.113.9"},
		{"Forwarded", `for=198.51.100.1;proto=https, For="[2001:db8:0:1ff::7]:81";by=_edge, for=10.0.0.2`, "2001:db8:0:100::/56"},
		{"Forwarded", `for="198.51.100.1, for=203.0.113.9`, "203.0.113.9"},
		{"Forwarded", `for=203.0.113.9;host="a,for=198.51.100.1;\"b\\"`, "203.0.113.9"},
		{"Forwarded", `for=198.51.100.1, for=_hidden`, "10.0.0.1"},
		{"Forwarded", `for=198.51.100.1, proto=https`, "10.0.0.1"},
	} {
		key := pacehttp.Addressing{TrustedProxies: proxies, Header: c.header, IPv6Bits: 56}.ClientIP()
		if got := key(from("10.0.0.1:80", c.header+":"+c.value, "X-Forwarded-For: 198.51.100.2")); got != c.want {
			t.Errorf("%s: %s has the key %q, want %q", c.header, c.value, got, c.want)
		}
	}
}

func TestCloudFrontsLastGroupIsAlwaysAPort(t *testing.T) {
	key := pacehttp.Addressing{TrustedProxies: proxies, Header: "CloudFront-Viewer-Address", IPv6Bits: 128}.ClientIP()
	for value, want := range map[string]string{
		"192.0.2.7:50123":            "192.0.2.7",
		"::ffff:192.0.2.7:50123":     "192.0.2.7",
		"2001:db8:a:b:1:2:3:4:50123": "2001:db8:a:b:1:2:3:4/128",
		"2001:db8::a:1:2:3:443":      "2001:db8::a:1:2:3/128",
		"2001:db8:::443":             "2001:db8::/128",
		"[2001:db8::7]:443":          "2001:db8::7/128",
		"2001:db8::7":                "2001:db8::7/128",
	} {
		if got := key(from("10.0.0.1:80", "CloudFront-Viewer-Address:"+value)); got != want {
			t.Errorf("%s has the key %q, want %q", value, got, want)
		}
	}
}

func TestAUnixPeerIsTrustedOnlyIfLoopbackIs(t *testing.T) {
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{Net: "unix", Name: "app.sock"})
	r := from("@", "X-Forwarded-For: 203.0.113.9").WithContext(ctx)
	untrusted, trusted := pacehttp.ClientIP(proxies...)(r), pacehttp.ClientIP(netip.MustParsePrefix("127.0.0.1/32"))(r)
	if untrusted != "127.0.0.1" || trusted != "203.0.113.9" {
		t.Errorf("keys %q and %q", untrusted, trusted)
	}
}

func TestNewPortsAndHeadersGainAPeerNothing(t *testing.T) {
	clients, key := pace.NewKeyed(limitOf("5/min")), pacehttp.ClientIP(proxies...)
	server := serve(t, pacehttp.Middleware(func(r *http.Request) pace.Acquirer { return clients.For(key(r)) })(hello))
	passed := 0
	for i := range 12 {
		client := &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			r.Close = true // the next request comes from another port
			r.Header.Set("X-Forwarded-For", fmt.Sprint("203.0.113.", i))
			return server.Client().Transport.RoundTrip(r)
		})}
		status, err := get(t.Context(), client, server.URL)
		if err != nil {
			t.Fatal(err)
		}
		if status == http.StatusOK {
			passed++
		}
	}
	if passed != 5 {
		t.Errorf("%d passed, want 5", passed)
	}
}

func FuzzAClientCannotChooseItsKey(f *testing.F) {
	for _, seed := range []string{"", "198.51.100.1", `for="[::1]:80`, `\"`, `a\`, "10.0.0.2,,", "[fe80::1%x]:1", "192.0.2.1:80"} {
		f.Add(seed)
	}
	plain := pacehttp.ClientIP(proxies...)
	forwarded := pacehttp.Addressing{TrustedProxies: proxies, Header: "Forwarded"}.ClientIP()
	f.Fuzz(func(t *testing.T, written string) {
		r := from("10.0.0.1:80", "X-Forwarded-For:"+written+", 203.0.113.9", "Forwarded:"+written+`, for="203.0.113.9:81"`)
		if a, b := plain(r), forwarded(r); a != "203.0.113.9" || b != a {
			t.Errorf("keys %q and %q", a, b)
		}
		r = from("10.0.0.1:80", "X-Forwarded-For:"+written, "Forwarded:"+written)
		for _, key := range []string{plain(r), forwarded(r)} {
			addr, _ := netip.ParseAddr(key)
			network, _ := netip.ParsePrefix(key)
			if !addr.Is4() && network.Bits() != 64 || key != addr.String() && key != network.Masked().String() {
				t.Errorf("the key %q is not canonical", key)
			}
		}
	})
}
