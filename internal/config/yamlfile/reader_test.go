package yamlfile

import (
	"reflect"
	"testing"
)

// order is a made-up mapping with a key for each kind of reader.
type order struct {
	name     string
	size     string
	toppings []string
	count    int
	urgent   bool
}

func readOrder(t *testing.T, text string) (order, error) {
	t.Helper()
	result := order{count: 1}
	checkTopping := func(topping string) error { return OneOf("topping", topping, []string{"ham", "egg"}) }
	err := Fields{
		"name":     String(&result.name),
		"size":     Enum(&result.size, "size", "small", "large"),
		"toppings": Strings(&result.toppings, checkTopping),
		"count":    Count(&result.count),
		"urgent":   Bool(&result.urgent),
		"comment":  Skip,
	}.Read(topNode(t, text))
	return result, err
}

func TestFieldsReadWhatIsGivenAndKeepTheDefaults(t *testing.T) {
	tests := []struct {
		text string
		want order
	}{
		{text: "---", want: order{count: 1}},
		{text: "{name: 007, size: large, comment: [x]}", want: order{name: "007", size: "large", count: 1}},
		{text: "{count: '3', urgent: 'yes'}", want: order{count: 3, urgent: true}},
		{text: "toppings: [ham, egg]", want: order{toppings: []string{"ham", "egg"}, count: 1}},
		{text: "toppings: ham", want: order{toppings: []string{"ham"}, count: 1}},
		{text: "toppings:", want: order{toppings: []string{}, count: 1}},
		{text: "{<<: {name: a, count: 2}, name: b}", want: order{name: "b", count: 2}},
	}
	for _, test := range tests {
		got, err := readOrder(t, test.text)
		if err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q: got %+v, %v; want %+v", test.text, got, err, test.want)
		}
	}
}

func TestFieldsRefuseAMistakeWithItsLine(t *testing.T) {
	tests := []struct{ text, want string }{
		{text: "- name", want: "line 1: expected keys and values"},
		{text: "name: a\nsise: small", want: `line 2: there is no key "sise": did you mean "size"?`},
		{text: "size: larg", want: `line 1: there is no size "larg": did you mean "large"?`},
		{text: "toppings:\n- ham\n- eg", want: `line 3: there is no topping "eg"`},
		{text: "<<:\n  name: a\n  size: huge", want: `line 3: there is no size "huge"`},
		{text: "name:", want: "line 1: the value is missing"},
		{text: "name: [a]", want: "line 1: expected one value"},
		{text: "name: !a", want: `line 1: YAML reads a leading "!" as a tag`},
		{text: "count: -1", want: `line 1: "-1" is not a whole number`},
		{text: "urgent: very", want: `line 1: "very" is not true or false`},
	}
	for _, test := range tests {
		_, err := readOrder(t, test.text)
		wantError(t, test.text, err, test.want)
	}
}
