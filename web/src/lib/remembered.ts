// The last few answers to a question whose answers never change.

const KEPT = 12;

export class Remembered<Question, Answer> {
  readonly #known = new Map<string, { promise: Promise<Answer>; answer?: Answer }>();

  constructor(private readonly source: (question: Question) => Promise<Answer>) {}

  ask(question: Question): Promise<Answer> {
    const key = JSON.stringify(question);
    const entry = this.#known.get(key) ?? { promise: this.source(question) };
    this.#known.delete(key);
    this.#known.set(key, entry);
    entry.promise.then(
      (answer) => (entry.answer = answer),
      () => this.#known.delete(key),
    );
    for (const old of [...this.#known.keys()].slice(0, -KEPT)) this.#known.delete(old);
    return entry.promise;
  }

  /** The answer, if it has come already. */
  peek(question: Question): Answer | undefined {
    return this.#known.get(JSON.stringify(question))?.answer;
  }
}
