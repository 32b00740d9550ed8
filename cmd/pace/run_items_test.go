package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func itemTexts(input io.Reader, null bool) (texts []string, _ error) {
	for it, err := range readItems(input, null) {
		if err != nil {
			return texts, err
		}
		texts = append(texts, it.text)
	}
	return texts, nil
}

func TestLinesAsPeopleSaveThemGiveTheSameItems(t *testing.T) {
	for name, input := range map[string]string{
		"clean":           "a\né b\n",
		"no last newline": "a\né b",
		"CRLF":            "a\r\né b\r\n",
		"BOM":             "\ufeffa\r\né b",
		"BOM, then blank": "\ufeff\r\na\né b",
		"blank lines":     "\n\na\n \t\r\n\r\né b\n\n ",
		"UTF-16LE":        "\xff\xfea\x00\r\x00\n\x00\xe9\x00 \x00b\x00",
		"UTF-16BE":        "\xfe\xff\x00a\x00\n\x00\xe9\x00 \x00b\x00\n",
	} {
		got, err := itemTexts(iotest.OneByteReader(strings.NewReader(input)), false)
		if !slices.Equal(got, []string{"a", "é b"}) || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOtherBytesPassUntouched(t *testing.T) {
	want := []string{"\xff\xe9", " it's \"so\" \\ ", "a\rb", "\t$(x) {}"}
	for _, bom := range []string{"", "\ufeff"} {
		if got, err := itemTexts(strings.NewReader(bom+strings.Join(want, "\n")), false); !slices.Equal(got, want) || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestNullItemsAreAllLiteral(t *testing.T) {
	want := []string{"\ufeffa\r", "", " ", "b\nc"}
	for _, end := range []string{"", "\x00"} {
		if got, err := itemTexts(strings.NewReader(strings.Join(want, "\x00")+end), true); !slices.Equal(got, want) || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestBadInputNamesItsLineAndGivesNoPartOfIt(t *testing.T) {
	longest := strings.Repeat("x", maxItem)
	for want, rest := range map[string]io.Reader{
		"line 3 is longer than":     strings.NewReader(longest + "x\nb\n"),
		"line 3 is longer than the": strings.NewReader(longest + longest),
		"line 3 holds a NUL":        strings.NewReader("a\x00b\x00"),
		"reading line 3: unplugged": io.MultiReader(strings.NewReader("half a li"), iotest.ErrReader(errors.New("unplugged"))),
	} {
		got, err := itemTexts(io.MultiReader(strings.NewReader(longest+"\r\n\n"), rest), false)
		if !slices.Equal(got, []string{longest}) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %d items and %v; want 1 and %q", len(got), err, want)
		}
	}
}

func FuzzItems(f *testing.F) {
	f.Add("a\r\n\n b\x00c")
	f.Add("\xff\xfea\x00")
	f.Fuzz(func(t *testing.T, input string) {
		whole, err := itemTexts(strings.NewReader(input), false)
		trickled, _ := itemTexts(iotest.OneByteReader(strings.NewReader(input)), false)
		if !slices.Equal(whole, trickled) {
			t.Errorf("read whole: %q, %v; byte by byte: %q", whole, err, trickled)
		}
		for _, text := range whole {
			if text == "" || strings.ContainsAny(text, "\n\x00") {
				t.Errorf("gave the line %q", text)
			}
		}
		items, err := itemTexts(strings.NewReader(input), true)
		if err == nil && strings.Join(items, "\x00") != strings.TrimSuffix(input, "\x00") {
			t.Errorf("-0 gave %q", items)
		}
	})
}

func TestLinesThatEndInCRAloneAreNotTakenForOne(t *testing.T) {
	if got, err := itemTexts(strings.NewReader("a\rb\r"), false); len(got) > 0 || err == nil || !strings.Contains(err.Error(), "LF or CRLF") {
		t.Errorf("got %q, %v", got, err)
	}
}
