// Package pace limits rates: of tasks, of bytes, of calls to an API.
//
// A [Limit] is a rule, made by [Smooth], [WarmUp], [Bucket], [Window], [Calendar]
// and [All], or read from text by [ParseLimit]. A [Limiter] applies it, and a [Keyed]
// applies it to each user or address apart:
//
//	limiter := pace.New(pace.Smooth(pace.PerSecond(2)))
//	for _, task := range tasks {
//		if _, err := limiter.Acquire(ctx, 1); err != nil {
//			return err
//		}
//		go task()
//	}
//
// [MaxInFlight] also bounds the calls that run at once. [Chain] asks several limiters
// for one call, [Fair] shares one among keys, and [Adaptive] learns a rate that
// nobody has stated.
//
// No timer adds permits. A limiter remembers when the next permit is free and how
// many are stored, and brings both up to date when somebody asks, in integer
// arithmetic that drops no fraction. It runs no goroutine, needs no closing, and
// works inside testing/synctest if it is made there.
package pace
