<!-- A C expression to type, with the frame's names on offer. -->
<script lang="ts">
  import Icon, { type IconName } from '../../ui/Icon.svelte';
  import { useSession } from '../session.svelte';

  interface Props {
    icon: IconName;
    label: string;
    /** The key that brings the focus here. */
    key?: string;
    value?: string;
    clears?: boolean;
    isInvalid?: boolean;
    onsubmit: (text: string) => void;
  }
  const { icon, label, key, value = '', clears = false, isInvalid = false, onsubmit }: Props = $props();
  const { cursor } = useSession();
  const id = $props.id();
  let text = $derived(value);
  let hasFocus = $state(false);

  function onkeydown({ key, currentTarget }: KeyboardEvent & { currentTarget: HTMLInputElement }): void {
    if (key === 'Enter') onsubmit(text.trim());
    if (key === 'Escape' || (key === 'Enter' && clears)) text = value;
    if (key === 'Enter' || key === 'Escape') currentTarget.blur();
  }
</script>

<label class="muted">
  <Icon name={icon} size={13} />
  <input
    class="mono"
    list={id}
    aria-label={label}
    aria-keyshortcuts={key}
    aria-invalid={isInvalid}
    placeholder={label}
    spellcheck="false"
    autocomplete="off"
    bind:value={text}
    bind:focused={hasFocus}
    {onkeydown}
    onblur={() => !clears && text.trim() !== value && onsubmit(text.trim())}
  />
  <datalist {id}>
    {#each (hasFocus && cursor.view?.columns) || [] as column (column.key)}<option value={column.data.expression}
      ></option>{/each}
  </datalist>
</label>

<style>
  label {
    position: relative;
    display: flex;
    flex: 0 1 190px;
    align-items: center;
    min-width: 70px;
  }
  label > :global(svg) {
    position: absolute;
    left: 7px;
  }
  input {
    width: 100%;
    padding-left: 25px;
    color: var(--text);
  }
  input::-webkit-calendar-picker-indicator {
    display: none !important;
  }
</style>
