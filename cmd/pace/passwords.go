package main

import (
	"regexp"
	"strconv"
	"strings"
)

// hidePasswords takes out of a message whatever may be a password. Any error
// can quote one: a URL may be given to the wrong flag, or to none.
func hidePasswords(message string, args []string) string {
	for _, arg := range args {
		// After an unset shell variable, -pSECRET is the value of the flag before it.
		if name := flagName(arg); name != arg {
			message = strings.ReplaceAll(message, strconv.Quote(arg), strconv.Quote(name+"***"))
		}
	}
	for _, pattern := range []string{
		`(?s)(://).*(@)`,
		`(?i)(password=)[^"]*()`,
		`(?s)(with args beginning with).*()`, // Redis repeats a command that it does not know, AUTH too
	} {
		message = regexp.MustCompile(pattern).ReplaceAllString(message, "${1}***${2}")
	}
	return message
}

// flagName returns an argument that looks like a flag without the value that may
// be joined to it, as in -pSECRET or --auth:SECRET. Any other is returned whole.
func flagName(arg string) string {
	if name := regexp.MustCompile(`^(?:--+(?:(?i:pass(?:word)?)|\w?[a-z_-]*)|-\pL)`).FindString(arg); name != "" {
		return name
	}
	return arg
}
