// What a heat map draws: the daemon's picture of a buffer, or a tensor's, whose elements may be masked.

import type { Picture, Tile } from '../../api/types';

export type Mark = Tile['mark'] | 'masked';

export interface ShownPicture extends Omit<Picture, 'tiles'> {
  tiles: (Omit<Tile, 'mark'> & { mark: Mark })[];
}
