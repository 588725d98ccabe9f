package delivery

// A mail server can accept a mail for some recipients and put others off, as when a mailbox is full. The cursor then
// moves on, so that they hold up nobody. The mail waits in memory, and is tried again for them alone.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const (
	// maxDeferredMails is how many mails may wait. One more makes the worker give up the next in line.
	maxDeferredMails = 100
	// deferredRetryEvery is the pause after a try that has failed. Each try is of one mail, and they take turns.
	deferredRetryEvery = 30 * time.Second
	// giveUpDeferredAfter is longer than greylisting lasts.
	giveUpDeferredAfter = time.Hour
)

// deferredMail is a message that the recipients in its OnlyTo are still to get.
type deferredMail struct {
	msg   sink.Message
	since time.Time
	// reason is why they were last put off.
	reason string
}

// recordPartial counts and logs a message's first try, and keeps the message for those who were put off.
func (w *Worker) recordPartial(msg *sink.Message, partial *sink.Partial) {
	if len(partial.Deferred) > 0 {
		w.Log.Warn().Stringer("recipients", partial.Deferred).
			Msg("the mail server put off some recipients; trying again for them alone")
	}
	if len(w.deferred) == 0 {
		w.nextDeferredTry = time.Now().Add(deferredRetryEvery)
	}
	w.settlePartial(deferredMail{msg: *msg, since: time.Now()}, partial)
}

// settlePartial deals with each of the three outcomes that a mail's recipients can have.
func (w *Worker) settlePartial(mail deferredMail, partial *sink.Partial) {
	if partial.Accepted > 0 {
		w.Results.WithLabelValues(resultSent).Inc()
	}
	if len(partial.Refused) > 0 {
		w.recordRefusal(&mail.msg, &sink.Refusal{Reason: partial.Refused.String()})
	}
	if len(partial.Deferred) > 0 {
		mail.msg.OnlyTo = partial.Deferred.Addresses()
		mail.reason = partial.Deferred.String()
		w.deferMail(mail)
	}
}

// deferMail counts a failed try, and puts the mail at the end of the line.
func (w *Worker) deferMail(mail deferredMail) {
	w.Results.WithLabelValues(resultFailed).Inc()
	if time.Since(mail.since) >= giveUpDeferredAfter {
		w.giveUp(mail, "after an hour")
		return
	}
	if len(w.deferred) == maxDeferredMails {
		w.giveUp(w.takeDeferred(), fmt.Sprintf("since %d more mails wait", maxDeferredMails))
	}
	w.deferred = append(w.deferred, mail)
}

func (w *Worker) takeDeferred() deferredMail {
	next := w.deferred[0]
	w.deferred = w.deferred[1:]
	return next
}

// retryDeferredIfDue tries the next mail in line again.
func (w *Worker) retryDeferredIfDue(sendCtx context.Context) {
	if len(w.deferred) == 0 || time.Now().Before(w.nextDeferredTry) {
		return
	}
	if w.Leader.Check() != nil {
		return
	}

	mail := w.takeDeferred()
	w.readerStale = true // The call may take long.
	err := w.Target.Send(sendCtx, &mail.msg)
	if err == nil {
		w.Results.WithLabelValues(resultSent).Inc()
		return
	}

	w.nextDeferredTry = time.Now().Add(deferredRetryEvery)
	if partial, isPartial := errors.AsType[*sink.Partial](err); isPartial {
		w.settlePartial(mail, partial)
	} else if refusal, isRefusal := errors.AsType[*sink.Refusal](err); isRefusal {
		w.recordRefusal(&mail.msg, refusal)
	} else {
		w.deferMail(mail)
	}
}

// giveUpAllDeferred says which mails are lost because the worker stops.
func (w *Worker) giveUpAllDeferred() {
	for len(w.deferred) > 0 {
		w.giveUp(w.takeDeferred(), "since the sink is stopping")
	}
}

func (w *Worker) giveUp(mail deferredMail, when string) {
	w.recordRefusal(&mail.msg, &sink.Refusal{Reason: mail.reason + "; given up " + when})
}
