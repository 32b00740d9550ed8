// Package paceio limits bandwidth: it paces readers, writers, connections and
// listeners with any [pace.Acquirer], at one permit a byte.
//
//	limiter := pace.New(pace.Smooth(pace.PerSecond(5000)))
//	_, err := io.Copy(paceio.NewWriter(ctx, dst, limiter), src)
//
// Whatever size the caller passes, bytes go in pieces of at most a tenth of a
// second's worth, and never more than the limit can grant. The pieces follow the
// limit when it changes. Only bytes that moved stay charged, and streams that
// share a limiter take equal turns, which are smaller the more streams there are.
//
// A stream's context ends its waits for permits, not a call that is blocked in
// the stream beneath. A nil Acquirer sets no limit.
package paceio
