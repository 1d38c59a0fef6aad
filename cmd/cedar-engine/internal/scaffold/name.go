package scaffold

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// reserved has the keywords of all four languages, so that a folder gives the same name in each and
// Python can call the operator as an attribute. It also has the names that a new project relies on.
var reserved = strings.Fields(`
	abstract and as assert async await become box break case catch chan class const constructor continue crate
	debugger declare def default defer del delete do dyn elif else enum except export extends extern fallthrough
	false final finally fn for from func function gen get global go goto if impl implements import in instanceof
	interface is keyof lambda let loop macro map match mod module move mut namespace new nonlocal none not null of
	or override package pass priv private protected pub public raise range readonly ref return select self set
	static struct super switch this throw trait true try type typeof union unsafe unsized use var virtual void
	where while with yield

	bool f32 f64 i8 i16 i32 i64 int isize string u8 u16 u32 u64 usize
	cedar filter flat_map main np serve transform`)

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	gaps      = regexp.MustCompile(`[^a-z0-9]+`)
)

// operatorName turns a folder's name into an identifier: my-aug and MyAug both give my_aug.
func operatorName(folder string) string {
	dropAccents := func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}
	name := wordStart.ReplaceAllString(strings.Map(dropAccents, norm.NFKD.String(folder)), "${1}_$2")
	name = strings.Trim(gaps.ReplaceAllString(strings.ToLower(name), "_"), "_")
	switch {
	case name == "":
		return "invert"
	case name[0] <= '9':
		return "op_" + name
	case slices.Contains(reserved, name):
		return name + "_op"
	}
	return name
}
