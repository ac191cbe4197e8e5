// Steps and tables that were asked for lately, or ahead of need. A moment names its recording, and a recording never
// changes, so the same question always has the same answer.

import type { SessionApi } from '../api/session';

const KEPT = 12;

function remembering<Question, Answer>(ask: (question: Question) => Promise<Answer>): typeof ask {
  const known = new Map<string, Promise<Answer>>();
  return (question) => {
    const key = JSON.stringify(question);
    const answer = known.get(key) ?? ask(question);
    known.delete(key);
    known.set(key, answer);
    answer.catch(() => known.delete(key));
    for (const old of [...known.keys()].slice(0, -KEPT)) known.delete(old);
    return answer;
  };
}

export type Answers = Pick<SessionApi, 'step' | 'evaluate'>;

/** Not for `continue`, whose answer depends on the breakpoints. */
export function answersOf(api: SessionApi): Answers {
  return { step: remembering(api.step), evaluate: remembering(api.evaluate) };
}
