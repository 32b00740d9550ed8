package pacehttp

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// ClientIP returns a function that gives the key of a request's client: its
// IPv4 address, such as "192.0.2.7", or its IPv6 network, such as
// "2001:db8::/64", since one subscriber holds at least that. An IPv4 address in
// IPv6 form (::ffff:192.0.2.7 or 64:ff9b::192.0.2.7) counts as itself.
//
// The client is the connection's peer unless that is a trusted proxy. Then
// X-Forwarded-For is read from the right, up to the first address that is not
// trusted. If the list ends first, or an entry is no address, the last proxy
// stands for the client. A peer on a Unix socket counts as 127.0.0.1, and all
// other peers with no address share the key "unknown".
//
// It panics if a prefix is invalid. For other settings see [Addressing].
func ClientIP(trustedProxies ...netip.Prefix) func(*http.Request) string {
	return Addressing{TrustedProxies: trustedProxies}.ClientIP()
}

// Addressing says how to tell clients apart where [ClientIP]'s defaults do not fit.
type Addressing struct {
	// TrustedProxies are the peers whose Header is believed.
	TrustedProxies []netip.Prefix
	// Header is the one that the proxies set or append to: X-Forwarded-For if
	// empty, Forwarded (RFC 7239), or one that holds addresses, like X-Real-IP or
	// CloudFront-Viewer-Address.
	Header string
	// IPv6Bits is the length of the prefix that counts as one client; 64 if 0.
	IPv6Bits int
}

// ClientIP is like the function [ClientIP]. It panics if a field is invalid.
func (a Addressing) ClientIP() func(*http.Request) string {
	if a.IPv6Bits < 0 || a.IPv6Bits > 128 {
		panic(fmt.Errorf("pacehttp: IPv6Bits must be from 0 to 128, not %d", a.IPv6Bits))
	}
	a.IPv6Bits = cmp.Or(a.IPv6Bits, 64)
	a.Header = http.CanonicalHeaderKey(cmp.Or(a.Header, "X-Forwarded-For"))
	a.TrustedProxies = slices.Clone(a.TrustedProxies)
	for i, proxy := range a.TrustedProxies {
		if !proxy.IsValid() {
			panic(fmt.Errorf("pacehttp: the trusted proxy at index %d is not a valid prefix", i))
		}
		if mapping := 128 - 32; proxy.Addr().Is4In6() && proxy.Bits() >= mapping {
			a.TrustedProxies[i] = netip.PrefixFrom(proxy.Addr().Unmap(), proxy.Bits()-mapping)
		}
	}
	return a.key
}

func (a *Addressing) key(r *http.Request) string {
	client, ok := parseNode(r.RemoteAddr)
	if !ok {
		if _, local := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); !local {
			return "unknown"
		}
		client, _ = parseNode("127.0.0.1")
	}
	if a.trusts(client.addr) {
		client = a.behind(client, r.Header[a.Header])
	}
	if client.addr.Is6() {
		network, _ := client.addr.Prefix(a.IPv6Bits) // the length has been checked
		return string(network.AppendTo(make([]byte, 0, 64)))
	}
	if client.dotted == "" {
		return client.addr.String()
	}
	return client.dotted
}

// behind returns the client of a trusted proxy.
func (a *Addressing) behind(proxy node, lines []string) node {
	for entry := range members(lines) {
		if entry == "" {
			continue // a list may have empty elements (RFC 9110, 5.6.1.2)
		}
		next, ok := a.parseEntry(entry)
		if !ok {
			break // all that stands to its left may be the client's own writing
		}
		if !a.trusts(next.addr) {
			return next
		}
		proxy = next
	}
	return proxy
}

// parseEntry reads an element of a's Header. Some proxies put a port after an IPv6
// address with no brackets. CloudFront always does, so its last group is the port
// even where the whole would pass for an address.
func (a *Addressing) parseEntry(entry string) (node, bool) {
	if a.Header == "Forwarded" {
		entry = unquote(param(entry, ';', "for"))
	}
	whole, ok := parseNode(entry)
	if ok && a.Header != "Cloudfront-Viewer-Address" {
		return whole, true
	}
	if colon := strings.LastIndexByte(entry, ':'); colon >= 0 && isPort(entry[colon+1:]) {
		if host, ok := parseNode(entry[:colon]); ok {
			return host, true
		}
	}
	return whole, ok
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func (a *Addressing) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(a.TrustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
}

// translated holds IPv4 clients as a translator shows them to an IPv6-only server
// (RFC 6052). They are all in one /64.
var translated = netip.MustParsePrefix("64:ff9b::/96")

// node is an address with no port, zone or IPv4 mapping.
type node struct {
	addr netip.Addr
	// dotted is the text that addr was read from, if that was plain IPv4. Such an
	// address has only one spelling, so it is the key at no allocation.
	dotted string
}

// parseNode reads an address with or without a port, IPv6 with or without brackets.
func parseNode(text string) (node, bool) {
	if bracketed, found := strings.CutPrefix(text, "["); found {
		host, port, closed := strings.Cut(bracketed, "]")
		if !closed || port != "" && port[0] != ':' {
			return node{}, false
		}
		text = host
	} else if colon := strings.LastIndexByte(text, ':'); colon >= 0 && colon == strings.IndexByte(text, ':') {
		text = text[:colon]
	}
	addr, err := netip.ParseAddr(text)
	if !addr.Is4() {
		if addr, text = addr.WithZone("").Unmap(), ""; translated.Contains(addr) {
			whole := addr.As16()
			addr = netip.AddrFrom4([4]byte(whole[12:]))
		}
	}
	return node{addr, text}, err == nil && !addr.IsUnspecified()
}
