/** A map that forgets what was set longest ago once it is full. */
export class Recent<Value> extends Map<string, Value> {
  constructor(private readonly capacity: number) {
    super();
  }

  override set(key: string, value: Value): this {
    super.delete(key);
    if (this.size >= this.capacity) super.delete(this.keys().next().value!);
    return super.set(key, value);
  }
}
