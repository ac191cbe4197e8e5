<!-- One place in a shape of up to three dimensions: typed as `3` or `3,1`, or reached with the arrows. -->
<script lang="ts">
  import { tell } from '../lib/notices.svelte';
  import { coordinates, linear, rank, volume, type Dim3 } from '../lib/shape';
  import { capitalised } from '../lib/words';
  import Tool from '../ui/Tool.svelte';

  interface Props {
    label: string;
    shape: Dim3;
    at: Dim3;
    /** What people count from. */
    first?: number;
    /** There may be places past the shape's end, so the daemon is asked. */
    isOpenEnded?: boolean;
    key?: string;
    note: string;
    onpick: (at: number[]) => void;
  }
  const { label, shape: known, at, first = 0, isOpenEnded, key, note, onpick }: Props = $props();
  const shape = $derived(isOpenEnded ? [2 ** 32 - 1] : known);
  const written = (place: Dim3): string =>
    place
      .slice(0, rank(shape))
      .map((index) => index + first)
      .join(',');
  const index = $derived(linear(at, shape));
  const last = $derived(written(shape.map((extent) => extent - 1)));

  function submit(input: HTMLInputElement): void {
    const typed = (input.value.match(/-?[\d.]+/g) ?? []).map((digits) => Number(digits) - first);
    const place = typed.length === 1 && (typed[0] ?? 0) < volume(shape) ? coordinates(typed[0] ?? 0, shape) : typed;
    const fits =
      place.length > 0 &&
      place.every(
        (coordinate, axis) => Number.isInteger(coordinate) && coordinate >= 0 && coordinate < (shape[axis] ?? 1),
      );
    if (fits) onpick([...place, 0, 0].slice(0, 3));
    else tell(`There is no ${label} ${input.value}. They go from ${written([0, 0, 0])} to ${last}.`, 'error');
    // The box shows where the cursor is, and never where it has only been asked to go.
    input.value = written(at);
    input.blur();
  }
</script>

<div class="row">
  <span class="muted">{capitalised(label)}</span>
  <span class="box">
    <Tool
      small
      icon="left"
      label="Previous {label}"
      disabled={index === 0}
      onclick={() => onpick(coordinates(index - 1, shape))}
    />
    <input
      class="mono"
      aria-label={capitalised(label)}
      aria-keyshortcuts={key}
      style:width="{Math.max(2, written(known).length) + 1}ch"
      value={written(at)}
      onchange={(event) => submit(event.currentTarget)}
      onkeydown={(event) => event.key === 'Escape' && event.currentTarget.blur()}
    />
    <Tool
      small
      icon="right"
      label="Next {label}"
      disabled={index >= volume(shape) - 1}
      onclick={() => onpick(coordinates(index + 1, shape))}
    />
  </span>
  <span class="muted note">{note}</span>
</div>

<style>
  div {
    flex: none;
    gap: 6px;
  }
  .box {
    display: flex;
    align-items: center;
    padding: 0 1px;
    border: 1px solid var(--border-strong);
    border-radius: 5px;
  }
  input {
    height: 24px;
    padding: 0;
    border: 0;
    font-weight: 600;
    text-align: center;
  }
  .note {
    font-size: 11.5px;
  }
</style>
