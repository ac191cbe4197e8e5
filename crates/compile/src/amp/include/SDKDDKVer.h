// Chooses a release of Windows, which means nothing here.
#pragma once
