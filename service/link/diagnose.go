package link

import (
	"regexp"
	"strings"
)

// wrapping is what gRPC puts around the cause of a failed connection, which it gives only as text.
var wrapping = regexp.MustCompile(`^connection error: desc = "(?:transport: )?(?:Error while dialing: |authentication handshake failed: )?(.*)"$`)

// Diagnose tells why a server was unavailable, from gRPC's message. The advice is the same for all faults
// of a kind, while the detail may differ from try to try.
func Diagnose(message string) (advice, detail string) {
	detail = wrapping.ReplaceAllString(message, "$1")
	_, verdict, verified := strings.Cut(detail, "x509: ")
	switch {
	case strings.Contains(verdict, "expired"):
		return "its certificate is out of date; renew it, or set the clock", verdict
	case strings.Contains(verdict, "valid for"), strings.Contains(verdict, "SANs"):
		return "its certificate is for another address; use one that it names, or add DNS:NAME or IP:ADDRESS to its subjectAltName", verdict
	case verified:
		return "its certificate is not trusted; set CEDAR_CA to the one that signed it", verdict
	// A server that hangs up at once fails the write of our preface or the read of its own, whichever comes first.
	case strings.Contains(message, "preface"), strings.HasPrefix(detail, "write tcp"), strings.Contains(message, "handshake"):
		return "it did not complete the handshake; set CEDAR_CA if, and only if, it has TLS keys", detail
	}
	return "it cannot be reached, and may join later", detail
}
