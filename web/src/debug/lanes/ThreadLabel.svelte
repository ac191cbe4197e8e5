<!-- The head of a thread's row: its name and its state. -->
<script lang="ts">
  import type { ThreadState } from '../../api/types';
  import Swatch from '../../ui/Swatch.svelte';
  import { STATES } from './states';

  interface Props {
    name: string;
    /** The characters to leave for the name, so that a column of them lines up. */
    room?: number;
    state?: ThreadState;
    /** The line that it took instead of this one. */
    line?: number | null;
    isFocused?: boolean;
  }
  const { name, room = 0, state = 'here', line, isFocused = false }: Props = $props();
</script>

<span class={['row', { isFocused }]} title={line ? `went to line ${line} instead` : undefined}>
  <span class="number" style:min-width="{room}ch">{name}</span>
  <Swatch look={STATES[state].look} /><span class="state muted">{STATES[state].text}</span>
</span>

<style>
  .row {
    flex: 1;
    height: 100%;
    padding-left: 12px;
    gap: 6px;
  }
  .isFocused {
    box-shadow: inset 3px 0 var(--accent);
    font-weight: 700;
  }
  .number {
    margin-right: 6px;
    text-align: right;
  }
  .state {
    font: 11.5px var(--sans);
  }
</style>
