package main

import "regexp"

// hidePasswords takes out of a message whatever may be a password. Any error
// can quote one: a URL may be given to the wrong flag, or to none.
func hidePasswords(message string) string {
	for _, pattern := range []string{
		`(?s)(://).*(@)`,
		`(?i)(password=)[^"]*()`,
		`(?s)(with args beginning with).*()`, // Redis repeats a command that it does not know, AUTH too
	} {
		message = regexp.MustCompile(pattern).ReplaceAllString(message, "${1}***${2}")
	}
	return message
}
