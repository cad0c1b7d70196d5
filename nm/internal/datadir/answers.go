package datadir

import "github.com/plyard/plyard/nm/internal/record"

// An Answer is the last good word of one of the node's providers.
type Answer struct {
	Attributes map[string]string `json:"attributes,omitempty"`
	Label      string            `json:"label,omitempty"`
}

// Answers returns the answers saved, or none.
func (d *Dir) Answers() (map[string]Answer, error) {
	answers, err := record.Read[map[string]Answer](d.path("providers.json"))
	if answers == nil {
		return nil, err
	}
	return *answers, nil
}

// SaveAnswers makes the answers durable.
func (d *Dir) SaveAnswers(answers map[string]Answer) error {
	return record.Write(d.path("providers.json"), answers)
}
