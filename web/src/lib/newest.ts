/** Of requests that overlap, only the newest one's answer is taken. */
export class Newest {
  #taken?: Promise<void>;

  /** Settles only once an answer has been taken, so that the caller never goes on to read an older one. */
  follow<T>(request: Promise<T>, take: (answer: T) => void): Promise<void> {
    const taken: Promise<void> = request.then((answer) => (taken === this.#taken ? take(answer) : this.#taken));
    this.#taken = taken;
    return taken;
  }
}
