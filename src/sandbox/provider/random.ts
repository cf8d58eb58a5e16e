import { hash } from "node:crypto";

/** The same seed gives the same sequence. */
export class Random {
  private state: number;

  constructor(seed: number | string) {
    this.state = hash("sha256", String(seed), "buffer").readUInt32BE() || 1;
  }

  /** From 0 up to but not including 1, by xorshift. */
  next(): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (this.state >>> 0) / 2 ** 32;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  uuid(): string {
    const bytes = Buffer.from(new Uint32Array(4).map(() => this.below(2 ** 32)).buffer);
    return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}
