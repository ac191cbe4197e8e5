<!-- The step buttons, and the block, thread and pass that the cursor is at. -->
<script lang="ts">
  import type { StepAction } from '../api/types';
  import { coordinates, linear, volume } from '../lib/shape';
  import Activity from '../ui/Activity.svelte';
  import Icon, { type IconName } from '../ui/Icon.svelte';
  import Picker from './Picker.svelte';
  import { useSession } from './session.svelte';

  const session = useSession();
  const { cursor } = session;
  const { grid, block, block_word, thread_word } = session.info;
  const stop = $derived(cursor.view?.stop);

  const BACK: [StepAction, IconName, string][] = [
    ['back-continue', 'continue', 'Continue backwards (Shift+C)'],
    ['back-out', 'out', 'Step back out (Shift+F)'],
    ['back-into', 'into', 'Step back into (Shift+S)'],
    ['back-over', 'over', 'Step back over (Shift+N)'],
  ];
  const FORTH: [StepAction, IconName, string][] = [
    ['over', 'over', 'Step over (N)'],
    ['into', 'into', 'Step into (S)'],
    ['out', 'out', 'Step out (F)'],
    ['continue', 'continue', 'Continue (C)'],
  ];
</script>

{#snippet buttons(steps: typeof BACK, isBack: boolean)}
  {#each steps as [action, icon, label] (action)}
    <button
      class={['tool', { isBack }]}
      title={label}
      aria-label={label}
      disabled={!stop}
      onclick={() => cursor.step(action)}
    >
      <Icon name={icon} isMirrored={isBack} size={16} />{#if action.endsWith('over')}<span>
          {isBack ? 'Back' : 'Step'}
        </span>{/if}
    </button>
  {/each}
{/snippet}

<div class="bar">
  <div class="steps" role="group" aria-label="Stepping">
    {@render buttons(BACK, true)}<span class="rule"></span>{@render buttons(FORTH, false)}
  </div>
  {#if stop}
    <Picker
      label={block_word}
      shape={grid}
      at={stop.block}
      onpick={(at) => cursor.focus({ block: at })}
      note="of {volume(grid)}"
    />
    <Picker
      label={thread_word}
      key="t"
      shape={block}
      at={coordinates(stop.thread, block)}
      onpick={(at) => cursor.focus({ thread: linear(at, block) })}
      note="of {session.nThreads}"
    />
    <Picker
      label="pass"
      first={1}
      shape={[stop.hits]}
      isOpenEnded={stop.is_cut}
      at={[stop.hit - 1]}
      onpick={([index = 0]) => cursor.focus({ hit: index + 1 })}
      note="of {stop.hits}{stop.is_cut ? ' or more' : ''}"
    />
  {/if}
  <div class="activity"><Activity connection={session.connection} /></div>
</div>

<style>
  .bar {
    flex-wrap: wrap;
    gap: 4px 18px;
    height: auto;
    min-height: 38px;
    padding: 5px 12px 5px 6px;
  }
  /* Its width does not follow its text, so that a job never moves the panes below. */
  .activity {
    display: flex;
    flex: 1 1 110px;
    justify-content: flex-end;
    min-width: 0;
  }
  .steps {
    display: flex;
    flex: none;
    align-items: center;
    gap: 1px;
  }
  .steps .tool {
    gap: 4px;
    color: var(--accent);
    font-weight: 500;
  }
  .steps .isBack {
    color: var(--muted);
  }
  .rule {
    width: 1px;
    height: 16px;
    margin: 0 4px;
    background: var(--border-strong);
  }
</style>
