package paceredis

// Source lets tests run the script behind a clock of their own.
var Source = source
