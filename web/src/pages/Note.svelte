<!-- A snapshot's note, saved as it is typed. The daemon merges what several people type at once. -->
<script lang="ts">
  import { unsaved } from '../api/unsaved.svelte';

  const { session, id, saved }: { session: number; id: number; saved: string } = $props();
  const text = $derived(unsaved.editsOf(session, 'note').findLast((edit) => edit.id === id)?.edited ?? saved);

  /** Replaces only the stretch that differs, so that the caret stays with its word. */
  function show(box: HTMLTextAreaElement): void {
    const old = box.value;
    const shortest = Math.min(old.length, text.length);
    let start = 0;
    while (start < shortest && old[start] === text[start]) start += 1;
    let tail = 0;
    while (start + tail < shortest && old.at(-1 - tail) === text.at(-1 - tail)) tail += 1;
    if (old !== text) box.setRangeText(text.slice(start, text.length - tail), start, old.length - tail, 'preserve');
  }
</script>

<textarea
  rows="3"
  aria-label="Note"
  placeholder="Add a note for the others"
  {@attach show}
  oninput={(event) => unsaved.save(session, { kind: 'note', id, original: text, edited: event.currentTarget.value })}
></textarea>
